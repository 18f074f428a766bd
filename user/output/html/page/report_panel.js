/** A tab of finished tables. One that has several sections lists them at its side. */
import { make } from "./dom.js";
import { formatCount } from "./format.js";
import { Listing, SHARE_COLUMN } from "./listing.js";
import { Flag } from "./model.js";
import { columnsOf, kindOf, rowClass, textAt, valueAt } from "./report_table.js";
import { Table } from "./table.js";

/** @typedef {import("./model.js").SectionModel} SectionModel */

/**
 * @param {import("./model.js").TableModel} model
 * @param {boolean} isFollowed by more tables, which a long one must not push out of sight
 */
function makeTable(model, isFollowed) {
	// Rows that are nested, of several kinds, or continue the one above have only one order.
	const hasShape = model.columns.some(column => column.flags & Flag.INDENT) ||
		model.rows.some(row => kindOf(row) || !textAt(row, 0));
	const table = new Table(columnsOf(model), model.rows, {
		isSortable: !hasShape,
		classOf: rowClass,
		depthOf: ([depth]) => depth,
	});
	const cut = `${formatCount(model.rowsCut)} more are left out; --top N keeps N.`;

	table.element.setAttribute("aria-label", model.title);
	return [
		make("h2", "", model.title),
		isFollowed ? make("div", "window", table.element) : table.element,
		...model.rowsCut ? [make("p", "note", cut)] : [],
	];
}

/** @param {SectionModel} section */
function isListing(section) {
	return section.object !== undefined;
}

export class ReportPanel {
	/** @param {import("./model.js").TabModel} model */
	constructor(model) {
		this.sections = model.sections;
		this.warning = make("p", "note",
			"These tables are of the whole report, not of the selected thread and range.");
		this.content = make("div", "pane");
		this.element = make("section", "split", this.content);
		this.element.setAttribute("role", "tabpanel");
		this.element.setAttribute("aria-label", model.title);
		this.index = this.makeIndex();
		this.content.tabIndex = 0;
		if (this.sections.length > 1)
			this.element.prepend(make("div", "pane index", this.index.element));
	}

	makeIndex() {
		const isCode = this.sections.some(isListing);
		/** @type {import("./table.js").Column<SectionModel>[]} */
		const columns = [{
			title: "Share",
			flags: Flag.PERCENT | Flag.HEAT,
			text: ({ tables }) => textAt(tables[0].rows[0], SHARE_COLUMN),
			value: ({ tables }) => valueAt(tables[0].rows[0], SHARE_COLUMN),
		}, {
			title: isCode ? "Function" : "",
			flags: Flag.SHRINK,
			text: section => section.title || `[${section.object}]`,
		}];

		return new Table(columns.slice(isCode ? 0 : 1), this.sections,
			{ fits: true, picksOnMove: true, onPick: section => this.show(section) });
	}

	/** @param {SectionModel} section */
	show(section) {
		const tables = isListing(section) ? new Listing(section.tables[0]).elements() :
			section.tables.flatMap((table, i, all) => makeTable(table, i + 1 < all.length));

		this.index.mark(section);
		this.content.replaceChildren(
			this.warning,
			...section.headlines.map(line => make("p", "dim", line)),
			...tables.length ? tables : [make("p", "", "There is nothing to list.")],
			...section.notes.map(line => make("p", "note", line)));
		this.content.scrollTop = 0;
	}

	/** @param {boolean} isFiltered */
	refresh(isFiltered) {
		this.warning.hidden = !isFiltered;
		if (!this.content.firstChild)
			this.show(this.sections[0] || { title: "", headlines: [], notes: [], tables: [] });
	}

	/**
	 * @param {string} name
	 * @param {string} object
	 */
	findListing(name, object) {
		return this.sections.find(section => section.title === name && section.object === object);
	}
}
