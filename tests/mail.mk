# The tests of --mail use this sendmail, set up to deliver only to files.
PACKAGES_test += esmtp
