# The HTML report's markup, style and script, which are compiled into the program. Only `make lint`
# needs Node.js.

PAGE         := user/output/html/page
PAGE_SCRIPTS := $(filter-out %/main.js,$(sort $(wildcard $(PAGE)/*.js))) $(PAGE)/main.js

GENERATED += $(BUILD)/gen/html_page.inc
LIBS      += -lresolv

$(BUILD)/gen/page.html: tools/build-page $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	$^ >$@

$(BUILD)/gen/html_page.inc: $(BUILD)/gen/page.html
	od -An -v -tu1 $< | sed 's/[0-9]\+/&,/g' >$@

LINT_PAGE    = $(filter $(PAGE)/%,$(FILES))
LINT_CHECKS += lint-page

# Debian's eslint finds its modules in this folder, whichever Node.js runs it.
lint-page:
	@$(if $(LINT_PAGE),tsc --project $(PAGE))
	@$(if $(LINT_PAGE),NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE))

.PHONY: lint-page
