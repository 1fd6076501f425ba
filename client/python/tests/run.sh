#!/bin/sh
# Installs phased and the package outside the checkout, from a git URL and from a wheel, and checks
# what was installed. Debian's setuptools builds it, so nothing is downloaded.
set -eu

package=$PWD/client/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PIP_NO_INDEX=1 PIP_NO_CACHE_DIR=1 PYTHONDONTWRITEBYTECODE=1
export PYTHONPATH="$package/tests:$PWD/tests/order:$PWD/tests/e2e:$TEST_BUILD/generated/python"

"$MAKE" -s install PREFIX="$scratch/prefix" REFRESH_LIBRARIES=
cd "$scratch"
mkdir -p source/client
cp -R "$package" source/client
git -C source init -q
git -C source add .
git -C source -c user.name=test -c user.email=test@example.com commit -q -m package

"$PYTHON" -m venv --system-site-packages --without-pip venv
export PATH="$scratch/venv/bin:$scratch/prefix/bin:$PATH"

if PKG_CONFIG_LIBDIR=$scratch PKG_CONFIG_PATH='' \
    python3 -m pip wheel --no-build-isolation ./source/client/python >missing.log 2>&1 ||
    ! grep -q 'needs libphase' missing.log; then
    cat missing.log
    echo 'without libphase, the build must say how to get it' >&2
    exit 1
fi
export PKG_CONFIG_PATH="$scratch/prefix/lib/pkgconfig"

python3 -m pip install -q --no-build-isolation "git+file://$scratch/source#subdirectory=client/python"
python3 -m unittest discover -s "$package/tests" -p test_example.py
python3 -m pip wheel -q --no-build-isolation ./source/client/python -w dist
python3 -m pip install -q --force-reinstall dist/phased-*.whl

if [ $# -gt 0 ]; then
    python3 -m unittest "$@"
else
    python3 -m unittest discover -s "$package/tests"
fi
flake8 --max-line-length 100 "$package"
python3 -m mypy --strict "$package/phased"
