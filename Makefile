# The everyday jobs; CMake does the building. docs/development.md describes each target.

WERROR       ?= OFF
SANITIZE     ?=
OTHER_BUILDS ?= OFF
ONLY         ?=
GPUS         ?=
FUZZ_SECONDS ?= 600
BUILD        ?= $(if $(SANITIZE),build-sanitize,build)
JOBS         ?= $(shell nproc)
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY   ?= clang-tidy-14
# The system's Python is the one that sees the system's pytest and NumPy.
PYTHON       ?= $(if $(wildcard /etc/debian_version),/usr/bin/python3,python3)

FASHION_MNIST ?= /usr/share/datasets/fashion-mnist

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all demo test test-long test-threads test-gpu test-peers test-install fuzz bench lint format clean
.PHONY: test-build other-builds peers

install_packages = scripts/packages.sh install
c_files = $(shell find include src tests examples bench -name '*.[ch]')
long_suites = test_real_data|test_limits|test_failing_calls|test_kills|_same_bits|test_cuda_kernels|test_device_faults|test_opencl|test_oclgrind|test_manual
thread_suites = test_two_threads|test_engine_teams|test_feeder|test_photo_queue
fuzz_checks = address,undefined,fuzzer-no-link
run_tests = $(PYTHON) scripts/run_tests.py $(BUILD)

# $(call configure,FOLDER,OPTIONS) and $(call compile,FOLDER,TARGET)
configure = cmake -S . -B $(1) -DKEEL_WERROR=$(WERROR) $(2) >/dev/null
compile = cmake --build $(1) --parallel $(JOBS) --target $(2)
configure_build = $(call configure,$(BUILD),-DKEEL_SANITIZE=$(SANITIZE))

all:
	@$(configure_build) || { scripts/packages.sh explain build; exit 1; }
	@$(call compile,$(BUILD),product)

demo:
	@$(install_packages) build demo
	@$(MAKE) all
	$(BUILD)/keel train --model cnn --data $(FASHION_MNIST) --epochs 6

test: test-build
	@$(run_tests) '$(ONLY)'

ifeq ($(OTHER_BUILDS),ON)
test: other-builds
test: export KEEL_CLANG = $(CURDIR)/build-clang/keel
test: export KEEL_AARCH64 = $(CURDIR)/build-aarch64/keel
endif

test-long: test-build
	@$(install_packages) demo
	@KEEL_LONG_TESTS=1 $(run_tests) '$(long_suites)'

test-threads: BUILD = build-threads
test-threads:
	@$(install_packages) build test
	@$(call configure,$(BUILD),-DKEEL_SANITIZE=thread)
	@$(call compile,$(BUILD),$(subst |, ,$(thread_suites)))
	@$(run_tests) '^($(thread_suites))$$'

test-gpu: test-build
	@$(PYTHON) -m bench.gpu $(BUILD) $(GPUS)

test-peers: test-build peers
	@KEEL_PEER_PYTHON='$(CURDIR)/.peers/bin/python' \
	    KEEL_PADDLE_PYTHON="$$(scripts/paddle-python.sh .peers/paddle)" \
	    $(run_tests) '$(or $(ONLY),_pytorch|paddle|fluid|export|test_metrics)'

test-install:
	@$(install_packages) build install
	@scripts/check-install.sh $(PYTHON)

fuzz:
	@$(install_packages) build test fuzz
	@$(call configure,build-fuzz,-DCMAKE_C_COMPILER=clang -DKEEL_SANITIZE=$(fuzz_checks))
	@$(call compile,build-fuzz,keel keel_fuzzer)
	@$(PYTHON) tests/e2e/fuzzing.py build-fuzz --seconds $(FUZZ_SECONDS) $(ONLY)

bench: peers
	@$(install_packages) build
	@$(MAKE) all
	@$(call compile,$(BUILD),fma_ceiling bench_predict)
	@.peers/bin/python -m bench $(BUILD) $(BENCH)

# One file a process: with more, clang-tidy 14 loses track of va_start. It takes only the
# files that are built here, since the test doubles need their libraries' headers.
lint: .tools/installed
	@$(install_packages) build test lint
	@$(configure_build)
	@$(call compile,$(BUILD),keel_messages)
	.tools/bin/ruff format --check --quiet
	.tools/bin/ruff check --quiet
	.tools/bin/mypy
	@echo $(CLANG_FORMAT) && $(CLANG_FORMAT) --dry-run --Werror $(c_files)
	@echo $(CLANG_TIDY) && printf '%s\n' $(filter %.c,$(c_files)) \
	    | grep -oFf - $(BUILD)/compile_commands.json | sort -u \
	    | xargs -n 1 -P $(JOBS) $(CLANG_TIDY) --quiet -p $(BUILD) --extra-arg=-fno-caret-diagnostics

format: .tools/installed
	@$(install_packages) lint
	@.tools/bin/ruff format --quiet
	@$(CLANG_FORMAT) -i $(c_files)

clean:
	rm -rf build build-sanitize build-threads build-clang build-aarch64 build-lint build-fuzz

# What the targets above stand on.

test-build:
	@$(install_packages) build test
	@pkg-config --print-errors --exists cmocka
	@$(configure_build)
	@$(call compile,$(BUILD),all)

other-builds: .sysroot/aarch64
	@$(install_packages) build other-builds fuzz
	@$(call configure,build-clang,-DCMAKE_C_COMPILER=clang)
	@$(call compile,build-clang,keel keel_fuzzer)
	@$(call configure,build-aarch64,-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake)
	@$(call compile,build-aarch64,keel)

.sysroot/aarch64: scripts/aarch64-sysroot.sh scripts/packages.sh
	@scripts/aarch64-sysroot.sh $@

.tools/installed: scripts/requirements.txt
	@$(install_packages) lint
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --requirement $<
	@touch $@

peers:
	@$(install_packages) peers
	@test -x .peers/bin/pip || $(PYTHON) -m venv .peers
	@echo 'Bringing the peers in .peers up to date (several GB, the first time).'
	@.peers/bin/pip install --quiet --requirement bench/requirements.txt
