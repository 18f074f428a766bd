/** A table that sorts, takes the keyboard, and makes its rows only as they are scrolled to. */
import { handleKey, make, makeButton } from "./dom.js";
import { percentOf, withoutTemplateArguments } from "./format.js";
import { Flag } from "./model.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {number} flags
 * @property {(item: T) => string} text
 * @property {(item: T) => number} [value] for a column of numbers; NaN where there is none
 * @property {string} [className]
 */

/**
 * @template T
 * @typedef {object} TableOptions
 * @property {boolean} [isSortable]
 * @property {boolean} [fits] whether the first column that may shrink takes just the room left
 * @property {(item: T) => string} [classOf]
 * @property {(item: T) => number} [depthOf]
 * @property {(item: T) => void} [onPick] by a click or Enter
 * @property {boolean} [picksOnMove] and by the arrow keys
 */

const PAGE_ROWS = 200;
const INDENT_WIDTH = 10;
const LONG_NAME = 48; // loses its template arguments
const LONG_TEXT = 16; // may be cut, and so has a tooltip

/** @template T */
export class Table {
	/**
	 * @param {Column<T>[]} columns
	 * @param {T[]} items
	 * @param {TableOptions<T>} options
	 */
	constructor(columns, items, options) {
		const wide = columns.find(column => column.flags & Flag.SHRINK);

		this.columns = columns;
		this.options = options;
		this.given = items;
		this.items = items;
		/** @type {number[]} for each column, the value that fills its bar; 0 if it has no bars */
		this.largest = [];
		/** @type {Column<T> | null} */
		this.sortColumn = null;
		this.sortSign = 0;
		this.classes = columns.map(column => [
			(column.value || column.flags & Flag.RIGHT) && "number",
			column.flags & Flag.DIM && "dim",
			column === wide && "wide",
			column.className,
		].filter(Boolean).join(" "));
		this.headers = columns.map((column, i) => this.makeHeader(column, this.classes[i]));
		this.body = make("tbody");
		this.element = make("table", options.fits ? "fit" : "",
			make("thead", "", make("tr", "", ...this.headers)), this.body);
		this.element.createTHead().hidden = columns.every(column => !column.title);
		this.lastRowWatch = new IntersectionObserver(entries => {
			if (entries.some(entry => entry.isIntersecting))
				this.extendTo(this.body.rows.length + PAGE_ROWS);
		});
		this.setItems(items);
	}

	/**
	 * @param {Column<T>} column
	 * @param {string} className
	 */
	makeHeader(column, className) {
		// Amounts that came as text, such as "2 s" and "30 ms", have no order to sort by.
		const hasOrder = column.value || !(column.flags & Flag.RIGHT);
		const sorts = this.options.isSortable && column.title && hasOrder;

		return make("th", className,
			sorts ? makeButton(column.title, () => this.sortBy(column)) : column.title);
	}

	/**
	 * @param {T} item
	 * @param {Column<T>} column
	 * @param {number} index of the column
	 */
	makeCell(item, column, index) {
		const text = column.text(item);
		const isName = column.flags & Flag.SHRINK && !(column.flags & Flag.CODE);
		const cell = make("td", this.classes[index],
			isName && text.length > LONG_NAME ? withoutTemplateArguments(text) : text);
		const largest = this.largest[index];
		const { depthOf } = this.options;

		if (text.length > LONG_TEXT)
			cell.title = text;
		if (column.value && largest) {
			cell.classList.add("heat");
			cell.style.setProperty("--share",
				`${percentOf(Math.abs(column.value(item)) || 0, largest)}%`);
		}
		if (depthOf && column.flags & Flag.INDENT)
			cell.style.textIndent = `${depthOf(item) * INDENT_WIDTH}px`;
		return cell;
	}

	/** @param {number} index */
	makeRow(index) {
		const item = this.items[index];
		const { classOf, onPick } = this.options;
		const row = make("tr", classOf ? classOf(item) : "",
			...this.columns.map((column, i) => this.makeCell(item, column, i)));

		if (onPick) {
			row.tabIndex = index ? -1 : 0;
			row.onclick = () => this.pick(index);
			row.onkeydown = event => handleKey(event, {
				ArrowUp: () => this.moveTo(index - 1),
				ArrowDown: () => this.moveTo(index + 1),
				Enter: () => this.pick(index),
			});
		}
		return row;
	}

	/** @param {number} count */
	extendTo(count) {
		for (let i = this.body.rows.length; i < Math.min(count, this.items.length); i++)
			this.body.append(this.makeRow(i));
		this.lastRowWatch.disconnect();
		if (this.body.lastElementChild && this.body.rows.length < this.items.length)
			this.lastRowWatch.observe(this.body.lastElementChild);
	}

	/** @param {number} index */
	moveTo(index) {
		if (index < 0 || index >= this.items.length)
			return;
		this.extendTo(index + 1);
		this.body.rows[index].focus();
		if (this.options.picksOnMove)
			this.pick(index);
	}

	/** @param {number} index */
	pick(index) {
		this.mark(this.items[index]);
		if (this.options.onPick)
			this.options.onPick(this.items[index]);
	}

	/**
	 * Makes an item's row the current one, if it is among the first `reach`.
	 * @param {T} item
	 */
	mark(item, reach = Infinity) {
		const index = this.items.indexOf(item);

		for (const row of this.body.querySelectorAll("[aria-current]"))
			row.removeAttribute("aria-current");
		if (index < 0 || index >= reach)
			return null;
		this.extendTo(index + 1);
		this.body.rows[index].setAttribute("aria-current", "true");
		return this.body.rows[index];
	}

	/**
	 * Keeps the order that the user chose.
	 * @param {T[]} items
	 */
	setItems(items) {
		this.given = items;
		this.items = this.sortColumn ? this.sorted(this.sortColumn) : items;
		this.largest = this.columns.map(({ value, flags }) => value && flags & Flag.HEAT ?
			items.reduce((most, item) => Math.max(most, Math.abs(value(item)) || 0), 0) : 0);
		this.body.replaceChildren();
		this.extendTo(PAGE_ROWS);
	}

	/** @param {Column<T>} column */
	sorted({ value, text }) {
		const keyOf = (/** @type {T} */ item) => value ? value(item) : text(item);
		const keyed = this.given.map(item => ({ item, key: keyOf(item) }));

		// What is not known comes last either way.
		return keyed.sort(({ key: a }, { key: b }) =>
			Number(Number.isNaN(a)) - Number(Number.isNaN(b)) ||
			this.sortSign * (Number(a > b) - Number(a < b))).map(({ item }) => item);
	}

	/**
	 * Numbers start from the largest and text from A; a second time turns that round.
	 * @param {Column<T>} column
	 */
	sortBy(column) {
		if (column === this.sortColumn)
			this.sortSign = -this.sortSign;
		else
			this.sortSign = column.value ? -1 : 1;
		this.sortColumn = column;
		for (const header of this.headers)
			header.removeAttribute("aria-sort");
		this.headers[this.columns.indexOf(column)].setAttribute(
			"aria-sort", this.sortSign > 0 ? "ascending" : "descending");
		this.setItems(this.given);
	}
}
