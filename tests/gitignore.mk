# The tests of --gitignore compare it with git.
PACKAGES_test += git
