#!/bin/sh
# Installs libphase and the package in a scratch folder, and checks the package there.
set -eu

checkout=$PWD
scratch=$(mktemp -d)
export PHASE_STATE_DIR="$scratch/state" PKG_CONFIG_PATH="$scratch/prefix/lib/pkgconfig"
export npm_config_audit=false npm_config_fund=false npm_config_loglevel=error
PATH=$scratch/prefix/bin:$PATH
trap 'phasectl shutdown >/dev/null 2>&1 || true; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

# Installs $2 in a new project, $1, and runs the first example there.
try() {
    mkdir "$scratch/$1"
    cd "$scratch/$1"
    echo '{"private": true}' >package.json
    npm install "$2"
    cp "$checkout/client/node/examples/first.mjs" .
    said=$(timeout 60 node first.mjs)
    [ "$said" = 'sent to a@example.com' ]
    echo "The first example runs after an install from $1"
}

"${MAKE:-make}" -s install PREFIX="$scratch/prefix"

# A repository of its own, so that changes which are not committed are tested too.
mkdir "$scratch/repository"
cp -R --parents package.json client/node "$scratch/repository"
cd "$scratch/repository"
git init -q
git add .
git -c user.name=test -c user.email=test@example.com commit -qm 'Add the package'
packed=$PWD/$(npm pack ./client/node)

try git "git+file://$scratch/repository"
try file "$packed"

cp -R "$checkout/client/node/test" .
TEST_CHECKOUT=$checkout timeout 300 node --test test/*.test.js

# Debian 12's eslint cannot parse private fields.
npm install --prefer-offline --ignore-scripts eslint@9 typescript@5 @types/node@18
npx tsc --noEmit --strict --target es2022 --module node16 test/typed.mts test/typed.cts
cp -R "$checkout/client/node" source
cd source
npx eslint --max-warnings 0 .
echo 'tsc and eslint find nothing'
