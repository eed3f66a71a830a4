# Every target sets up what it needs inside this folder: .venv/ and build/.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

CXX_FILES = $(shell find include src tests bench -name '*.h' -o -name '*.cc' -o -name '*.cu' -o -name '*.cuh')
NATIVE_SOURCES := CMakeLists.txt $(shell find cmake include src -type f) \
	$(shell find chaincore -name '*.pyx' -o -name '*.pxd' -o -name CMakeLists.txt)

.PHONY: build kaldi demo test test-cpp test-cpp-release test-cpp-sanitized docs lint format clean

.venv/.created:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

# One stamp for each dependency group of pyproject.toml.
.PRECIOUS: .venv/.group-%
.venv/.group-%: pyproject.toml | .venv/.created
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

# setuptools warns of every editable install, as a mere notice.
.venv/.installed: .venv/.group-build $(NATIVE_SOURCES)
	PYTHONWARNINGS='ignore:Editable installation' \
		$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@

build: .venv/.installed

kaldi: .venv/.installed
	$(BIN)/python -m bench.kaldi_peer

demo: build
	$(BIN)/chaincore demo

test: build .venv/.group-test
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile --max-worker-restart 0

# The C++ library alone, with warnings as errors: as released, then under the sanitizers.
# Needs GoogleTest.
test-cpp: test-cpp-release test-cpp-sanitized
test-cpp-release: .venv/.group-build
	$(call test_cpp,release,)
test-cpp-sanitized: .venv/.group-build
	$(call test_cpp,sanitized,-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='$(SANITIZERS)')

SANITIZERS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
define test_cpp
	$(BIN)/cmake -S . -B build/$(1) -G Ninja -DCHAINCORE_TESTS=ON -DCHAINCORE_WERROR=ON -DCHAINCORE_CUDA=OFF $(2)
	$(BIN)/cmake --build build/$(1)
	$(BIN)/ctest --test-dir build/$(1) --output-on-failure
endef

# The manual and the reference, as a site in build/site. A warning or a broken link is an error.
SITE_SOURCES := README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples tests/cpp/outside tests/fuzz/README.md
docs: build .venv/.group-docs
	rm -rf build/manual && mkdir -p build/manual
	cp -r --parents $(SITE_SOURCES) build/manual
	$(BIN)/zensical build --clean --strict > build/site.log 2>&1 || { cat build/site.log; false; }
	! grep '^griffe:' build/site.log  # a docstring that misfits its signature, which --strict lets pass

lint: .venv/.group-lint .venv/.group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo --cache-dir build/import-linter
	$(BIN)/python -m mypy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/.group-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CXX_FILES)

clean:
	rm -rf .venv .cache build *.egg-info
	find chaincore -name '*.so' -delete
