#!/usr/bin/env bash
# Counts the instructions that the diagnostics' records add to small operations in a script.
# Builds a copy of the sources twice, the second time with the records compiled out. Needs valgrind.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/target/records
mkdir -p "$work/tree"

build() {
    (cd "$work/tree" && cargo build --quiet --release --bin tensh --target-dir "$work")
    cp "$work/release/tensh" "$work/$1"
}

# Fails if the pattern has gone, so that the baseline cannot silently keep the records.
replace() {
    grep -q "$2" "$work/tree/$1"
    sed -i "s/$2/$3/" "$work/tree/$1"
}

instructions() {
    valgrind --tool=callgrind --callgrind-out-file=/dev/null "$work/$1" -e "
        let a = ones(4, 4); let b = ones(4, 4);
        for i in 0..$2 { $3; }" 2>&1 | awk '/Collected/ { print $NF }'
}

per_call() {
    echo $((($(instructions "$1" 6000 "$2") - $(instructions "$1" 1000 "$2")) / 5000))
}

git ls-files -z | xargs -0 cp --parents --target-directory "$work/tree"
build with
replace src/base/site.rs 'CURRENT.get()' 'Site::UNKNOWN'
replace src/base/site.rs 'CURRENT.replace(self)' 'Site::UNKNOWN'
replace src/memory/history.rs 'const KEPT_STEPS: usize = 4' 'const KEPT_STEPS: usize = 0'
replace src/memory/history.rs '^use std::fmt;' '#![allow(unconditional_panic)]\nuse std::fmt;'
build without

echo '| Statement | Without | With | Cost |'
echo '| --- | ---: | ---: | ---: |'
for statement in 'a + b' 'a.add_(b)' 'zeros(4, 4)' 'a.view(16)' 'a.t()' 'a[1]' 'a[1] = 0'; do
    awk -v code="$statement" -v off="$(per_call without "$statement")" -v on="$(per_call with "$statement")" \
        'BEGIN { printf "| `%s` | %d | %d | %.1f%% |\n", code, off, on, 100 * (on - off) / off }'
done
