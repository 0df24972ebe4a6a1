# `make setup PYTHON=python3.12` picks the interpreter. ARGS goes to the demo or the benchmark.

PACKAGES := g++ cmake ninja-build ccache pkg-config python3-venv python3-dev \
	libasio-dev libcli11-dev libfmt-dev libhwy-dev libmsgpack-cxx-dev libssl-dev \
	libxxhash-dev nlohmann-json3-dev libgtest-dev libgmock-dev librapidcheck-dev libpmix-dev \
	libfabric-dev libcpp-httplib-dev
# Spin, a browser, the launchers, and what the Slurm that is unpacked for them needs.
TEST_PACKAGES := spin iproute2 nftables openssl chromium \
	openmpi-bin mpich libhwloc15 liblz4-1 libnuma1 libpam0g libreadline8
# The benchmark's peer program cannot be linted without an mpi.h.
LINT_PACKAGES := clang-format-19 clang-tidy-19 libmpich-dev

# Or every rank of every test would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

VENV_PYTHON := .venv/bin/python
CONFIGURE := cmake -S . -G Ninja -DSTANDFAST_DEVELOPER=ON --log-level=WARNING
NINJA := ninja -j $(shell nproc)
CXX_FILES = $(shell find $(wildcard include src python tests examples bench fuzz) -name '*.[ch]pp')
SANITIZERS := address,undefined thread
# Not those that limit a rank's memory, crash it on purpose, or need it to be quick.
SANITIZED_JOBS := $(patsubst %,tests/jobs/test_%.py,results mistakes groups messages uniform) \
	tests/jobs/test_links.py::test_resets_in_mid_stream_lose_and_repeat_nothing \
	tests/jobs/test_links.py::test_training_has_the_bits_of_one_host_through_resets_and_repairs \
	tests/jobs/test_store.py::test_two_hosts_and_two_namespaces \
	tests/jobs/test_repair.py::test_subgroups_and_messages_in_the_loop \
	tests/jobs/test_repair.py::test_kills_at_random_moments
FABRIC_JOBS := $(patsubst %,tests/jobs/test_%.py,links growth messages windows mistakes groups \
	uniform lost_ranks repair resizing lost_hosts)
# The simulator has one thread, and its sweeps take too long under ThreadSanitizer to be worth it.
SWEEPS := *Conformance*:*EveryMoment*:Uniform.*:Repaired.*:HostSweep.*:SnapshotMode.*:MixedSweep.*:Drains.*:LostHosts.*:Growth.*

.PHONY: setup configure build linters format lint test-tools test test-long test-torch-suite test-torch-version test-torch-2.10 test-gpu test-kills test-fabric test-huge test-packages soak fuzz wheel sanitize model demo bench clean
.NOTPARALLEL:

setup: configure
	@$(NINJA) -C build product

# A new environment may have another interpreter, whose paths CMake's cache must not outlive.
configure:
	@tools/install_packages.sh $(PACKAGES)
	@tools/make_venv.sh "$(PYTHON)"
	@test -f build/build.ninja -a ! .venv/installed -nt build/build.ninja || \
		$(CONFIGURE) -B build -U '*Python_*' -U 'nanobind_*' -U 'NB_*' \
		-DSTANDFAST_PYTHON=ON "-DPython_EXECUTABLE=$(CURDIR)/$(VENV_PYTHON)"

build: setup
	@$(NINJA) -C build

linters: configure
	@tools/install_packages.sh $(LINT_PACKAGES)

format: linters
	@clang-format-19 -i $(CXX_FILES)
	$(VENV_PYTHON) -m ruff check --quiet --fix-only --select I
	$(VENV_PYTHON) -m ruff format

lint: linters
	@echo clang-format-19 --dry-run --Werror ...
	@clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) tools/layering.py
	$(VENV_PYTHON) -m mypy python/standfast $(wildcard tools/*.py bench/*.py examples/*.py)
	@$(NINJA) -C build build.ninja
	$(VENV_PYTHON) tools/tidy.py

test-tools:
	@tools/install_packages.sh $(TEST_PACKAGES)
	@tools/unpack_packages.sh build/slurm slurmctld slurmd slurm-client slurm-wlm-basic-plugins
	@tools/unpack_packages.sh build/prometheus prometheus

# Two at a time. A file's cases stay together, since they share their clean runs.
test: build lint test-tools
	seq 0 1 | xargs -P 2 -I {} env GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX={} \
		build/tests/unit --gtest_brief=1
	$(VENV_PYTHON) -m pytest -n 2 --dist loadfile --no-loadscope-reorder tests

# The cases of PyTorch scripts for which `make test` has no time.
test-long: setup test-tools
	$(VENV_PYTHON) -m pytest -m long tests/python tests/docs

# PyTorch's own distributed tests: every case that Gloo passes.
test-torch-suite: setup
	$(VENV_PYTHON) -m pytest -m long -rP tests/python/test_torch_suite.py

# The same build under another PyTorch, as in `make test-torch-version TORCH=2.14.1`.
test-torch-version: setup
	@test -n "$(TORCH)" || { echo "Name a version, as in TORCH=2.10.0" >&2; exit 2; }
	folder=$$(tools/fetch_torch.sh $(TORCH)) && PYTHONPATH=$$folder STANDFAST_TEST_TORCH=$(TORCH) \
		$(VENV_PYTHON) -m pytest tests/python/test_torch_backend.py tests/python/test_torch_repair.py

test-torch-2.10:
	@$(MAKE) --no-print-directory test-torch-version TORCH=2.10.0

test-gpu: setup
	$(VENV_PYTHON) -m pytest -m gpu tests/python

test-kills: setup
	@$(NINJA) -C build jobs
	STANDFAST_TEST_KILLS=1000 $(VENV_PYTHON) -m pytest -q tests/jobs/test_uniform.py

# The conformance suite and the faults over libfabric. Left out: the cases for shared memory and for
# --encrypt, and those that starve a rank of memory, which links do not survive over TCP either.
test-fabric: build test-tools
	@set -e; for provider in tcp shm; do \
		echo "FI_PROVIDER=$$provider"; \
		FI_PROVIDER=$$provider STANDFAST_TRANSPORT=fabric $(VENV_PYTHON) -m pytest \
			-k 'not shm and not encrypted and not any_allocation and not progress_thread and not little_memory' \
			$(FABRIC_JOBS); \
	done

# Buffers of 2 and 4 GiB. It needs 9 GiB of memory.
test-huge: setup
	@$(NINJA) -C build jobs
	$(VENV_PYTHON) -m pytest tests/jobs/huge_sizes.py

# The wheel and an install from a git URL, each with the main job.
test-packages: setup
	@tools/install_packages.sh git
	$(VENV_PYTHON) -m pytest -m long tests/install

# Each target for 5 minutes. ARGS is "[SECONDS] [TARGET...]".
fuzz:
	@tools/install_packages.sh $(PACKAGES) clang-19 libclang-rt-19-dev llvm-19
	tools/fuzz.sh $(ARGS)

wheel:
	@tools/install_packages.sh $(PACKAGES)
	tools/make_wheel.sh $(PYTHON)

# 20 minutes of random faults on hosts in network namespaces, which need root.
soak: setup test-tools
	@$(NINJA) -C build jobs
	$(VENV_PYTHON) -m pytest -s tests/jobs/soak.py

# The unit tests and real jobs under each of SANITIZERS, each in a build folder of its own.
sanitize: setup
	@set -e; for sanitizer in $(SANITIZERS); do \
		folder=build/sanitize-$${sanitizer%%,*}; \
		$(CONFIGURE) -B $$folder -DSTANDFAST_SANITIZE=$$sanitizer; \
		$(NINJA) -C $$folder unit standfast_command jobs; \
		skipped=; [ $$sanitizer != thread ] || skipped='$(SWEEPS)'; \
		$$folder/tests/unit --gtest_brief=1 "--gtest_filter=-$$skipped"; \
		STANDFAST_TEST_BUILD=$$folder $(VENV_PYTHON) -m pytest $(SANITIZED_JOBS); \
	done

model:
	@tools/install_packages.sh g++ spin
	model/check.sh

demo: setup
	@$(VENV_PYTHON) examples/demo.py $(if $(TEXT),--text "$(TEXT)") $(ARGS)

bench: setup
	@$(VENV_PYTHON) bench/compare.py $(ARGS)

# .venv stays: it is slow to make, and holds nothing that is built here.
clean:
	rm -rf build dist python/standfast/bin python/standfast/_native*.so
	rm -rf .mypy_cache .pytest_cache .ruff_cache
