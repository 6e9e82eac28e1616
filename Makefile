# `make`, `make install`, `make package` and `make image` build for the server that PG_CONFIG names.
# The other targets set up a private copy of PostgreSQL $(PG), and leave the system's alone.

PG_CONFIG ?= pg_config
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
TARGET := $(or $(CARGO_TARGET_DIR),target)

# Worked out once, and only by the targets that use them.
MAJOR = $(eval MAJOR := $(shell $(PG_CONFIG) --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/'))$(MAJOR)
PG ?= $(eval PG := $(shell scripts/default-major))$(PG)

EXTENSION = --locked --release --package leaf_id --no-default-features --features pg$(MAJOR)
# The library is built without the SQL that cargo-pgrx would need, so a change to sql/ compiles nothing.
CARGO_FOR_PG = LEAF_ID_LIBRARY_ONLY=1 PGRX_PG_CONFIG_PATH="$$(command -v $(PG_CONFIG))" cargo
STAGE = $(TARGET)/stage/pg$(MAJOR)
IMAGE = dist/image-pg$(MAJOR)
# Only the copying runs as root, which has no Rust and would leave files that the user cannot replace.
AS_OWNER = $(if $(DESTDIR),,$(shell test -w "$$($(PG_CONFIG) --pkglibdir)" || echo sudo))

# Not under the checkout: as root, servers run as another user, who may be unable to get there.
SANDBOXES ?= /var/tmp/leaf_id-$(shell id -u)
IN_SANDBOX = LEAF_ID_PG_BIN=$(SANDBOXES)/$(PG)/bin
# The upgrade tests start from 0.1.0 as it was released. It is built once for each PostgreSQL.
RELEASE_COMMIT = dde32dcb9babbca9959a7391bdb3588d523e8b8d
RELEASES = $(abspath $(TARGET))/releases/$(RELEASE_COMMIT)
RUN = $(IN_SANDBOX) cargo run --locked --quiet --package leaf_id_tests --bin
TEST = $(IN_SANDBOX) LEAF_ID_RELEASES=$(RELEASES) cargo test --locked

.PHONY: all install package image dist sandbox old-release lint lint-extension test test-all soak fuzz bench demo demo-cluster clean

all:
	@command -v cargo >/dev/null || { echo "Rust is missing: install 1.95 or later with rustup, and run make without sudo." >&2; exit 1; }
	@test -f "$$($(PG_CONFIG) --includedir-server)/postgres.h" || { \
		echo "PostgreSQL's server headers are missing. Install them (Debian: postgresql-server-dev-N)" \
			"and libclang, or pass PG_CONFIG=/path/to/pg_config." >&2; exit 1; }
	$(CARGO_FOR_PG) build $(EXTENSION)
	@rm -rf $(STAGE) && mkdir -p $(STAGE)/lib $(STAGE)/extension
	@cp $(TARGET)/release/libleaf_id.so $(STAGE)/lib/leaf_id.so
	@sed 's/@CARGO_VERSION@/$(VERSION)/' leaf_id.control >$(STAGE)/extension/leaf_id.control
	@scripts/join-sql $(VERSION) $(STAGE)/extension

install: all
	$(AS_OWNER) install -D -m 755 -t "$(DESTDIR)$$($(PG_CONFIG) --pkglibdir)" $(STAGE)/lib/*
	$(AS_OWNER) install -D -m 644 -t "$(DESTDIR)$$($(PG_CONFIG) --sharedir)/extension" $(STAGE)/extension/*

package: all
	scripts/package $(VERSION) $(MAJOR) $(STAGE) dist

# The files of an extension image for CloudNativePG, and a Containerfile that packs them.
image: all
	@test $(MAJOR) -ge 18 || { echo "An extension image needs PostgreSQL 18 or later." >&2; exit 1; }
	@rm -rf $(IMAGE)
	install -D -m 755 -t $(IMAGE)/lib $(STAGE)/lib/*
	install -D -m 644 -t $(IMAGE)/share/extension $(STAGE)/extension/*
	install -D -m 644 -t $(IMAGE)/share/licenses/leaf_id LICENSE
	install -m 644 Containerfile.extension $(IMAGE)/Containerfile

# The source archive for PGXN.
dist:
	@mkdir -p dist && sed 's/@VERSION@/$(VERSION)/' META.json.in >dist/META.json
	git archive --prefix=leaf_id-$(VERSION)/ --add-file=dist/META.json --output=dist/leaf_id-$(VERSION).zip HEAD

sandbox:
	@scripts/sandbox $(PG) $(SANDBOXES)/$(PG)
	@rm -f "$$($(SANDBOXES)/$(PG)/bin/pg_config --sharedir)"/extension/leaf_id--*.sql
	@$(MAKE) --no-print-directory install PG_CONFIG=$(SANDBOXES)/$(PG)/bin/pg_config

old-release: sandbox
	@test -d $(RELEASES)/pg$(PG) || \
		scripts/build-release $(RELEASE_COMMIT) $(SANDBOXES)/$(PG)/bin/pg_config $(TARGET) $(RELEASES)/pg$(PG)

lint:
	cargo fmt --all --check
	@scripts/sandbox $(PG) $(SANDBOXES)/$(PG)
	@$(MAKE) --no-print-directory lint-extension PG_CONFIG=$(SANDBOXES)/$(PG)/bin/pg_config
	cargo check --locked --package leaf_core
	cargo clippy --locked --package leaf_core --package leaf_id_tests --all-targets -- -D warnings

lint-extension:
	$(CARGO_FOR_PG) check $(EXTENSION)
	$(CARGO_FOR_PG) clippy $(EXTENSION) -- -D warnings

test: sandbox old-release
	@scripts/need libfaketime locales pgbouncer
	$(TEST) --package leaf_core --package leaf_id_tests --test core --test server --test upgrade -- $(ONLY)

# Adds what needs other programs, or both PostgreSQL 15 and 18: drivers, schema tools, Prometheus, pg_upgrade, packages.
test-all: test
	@scripts/need python3-venv nodejs default-jdk-headless libpostgresql-jdbc-java prometheus prometheus-sql-exporter curl git \
		ruby ruby-activerecord ruby-pg libhibernate3-java libjavassist-java postgresql-15-repack
	@scripts/need-tools $(SANDBOXES)/tools
	@$(MAKE) --no-print-directory old-release PG=15
	@$(MAKE) --no-print-directory sandbox PG=18
	@$(MAKE) --no-print-directory image PG_CONFIG=$(SANDBOXES)/18/bin/pg_config
	PATH="$(SANDBOXES)/tools/bin:$$PATH" LEAF_ID_SANDBOXES=$(SANDBOXES) $(TEST) --package leaf_id_tests --test ecosystem -- $(ONLY)

soak: sandbox
	@scripts/need libfaketime
	$(RUN) soak -- $(SEED)

fuzz:
	@cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
	cd core && for target in template decode; do cargo fuzz run --sanitizer none $$target -- -dict=fuzz/template.dict -max_total_time=60 || exit; done

bench: sandbox
	$(RUN) bench -- $(ONLY)

demo: sandbox
	$(RUN) demo

demo-cluster: sandbox
	$(RUN) demo-cluster

clean:
	rm -rf $(TARGET) dist $(SANDBOXES) sql/leaf_id--*.sql
