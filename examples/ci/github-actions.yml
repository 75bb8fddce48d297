# Copy this to .github/workflows/pmu.yml. It expects pmuemu's .deb in your repository's tools/.
name: PMU tests
on: [push, pull_request]

jobs:
  replay:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - name: Install pmuemu
        run: apt-get update && apt-get install -y cmake make ./tools/pmuemu_*.deb
      - name: Run every second test
        run: |
          cmake -S examples/ci -B pmu-tests
          ctest --test-dir pmu-tests -I ${{ matrix.shard }},,2 --output-on-failure --output-junit results.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.shard }}
          path: pmu-tests/results.xml
