name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # The research data sets may not be redistributed, so the tests that need them skip.
      HPO_TESTS_REQUIRE: programs
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the programs that the tests need
        run: |
          sudo apt-get update -qq
          # The tests start daemons of their own.
          sudo systemctl mask munge slurmctld slurmd
          sudo apt-get install -y -qq --no-install-recommends libgl1 libglib2.0-0 libgomp1 postgresql \
            libnss-wrapper munge poppler-utils slurm-client slurmctld slurmd texlive-latex-recommended
          micromamba create -y -q -p "$PWD/.tools" -c conda-forge etcd kubernetes-client kubernetes-server seaweedfs
          ln -s "$(command -v google-chrome)" .tools/bin/chromium
      - run: make lint
        env:
          PIP_NO_CACHE_DIR: "1"
      - run: make test

  cluster:
    runs-on: ubuntu-24.04 # which has Docker, kind and kubectl
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for the image and its copy in the node
        run: sudo rm -rf /opt/hostedtoolcache/CodeQL /usr/local/.ghcup /usr/local/lib/android /usr/share/{dotnet,swift}
      - run: make cluster-check
        env:
          PIP_NO_CACHE_DIR: "1"
