/** One function's annotated code: its hottest lines, then its instructions, cold ones folded. */
import { make, makeButton } from "./dom.js";
import { formatCount, formatPercent } from "./format.js";
import { TONES } from "./model.js";
import { columnsOf, kindOf, rowClass, textAt, valueAt } from "./report_table.js";
import { Table } from "./table.js";

/** @typedef {import("./model.js").RowModel} ListingRow */

export const SHARE_COLUMN = 0;
const HOT_LINES = 6;
const HOT_PERCENT = 1;
const CONTEXT_ROWS = 8;
const MIN_FOLDED_ROWS = 4;
const MAX_UNFOLDED_ROWS = 120;

/** @param {ListingRow} row */
function shareOf(row) {
	return valueAt(row, SHARE_COLUMN) || 0;
}

export class Listing {
	/** @param {import("./model.js").TableModel} model its first row is the heading */
	constructor(model) {
		const rows = model.rows.slice(1).filter(row => textAt(row, model.columns.length - 1));

		this.model = model;
		this.textColumn = model.columns.length - 1;
		this.lines = rows.filter(row => kindOf(row) === "line").slice(0, HOT_LINES);
		this.rows = rows.filter(row => kindOf(row) !== "line");
		this.isShown = this.rows.map(() => this.rows.length <= MAX_UNFOLDED_ROWS);
		/** @type {Map<ListingRow, [number, number]>} the range that each fold stands for */
		this.folds = new Map();

		const hottest = this.rows.reduce((most, row) => Math.max(most, shareOf(row)), 0);
		this.rows.forEach((row, i) => {
			if (shareOf(row) >= Math.min(HOT_PERCENT, hottest))
				this.showAround(i);
		});
		this.table = new Table(columnsOf({ ...model, rows: this.rows }), this.fold(), {
			fits: true,
			classOf: rowClass,
			onPick: row => this.unfold(row),
		});
	}

	/** @param {number} index */
	showAround(index) {
		this.isShown.fill(true, Math.max(0, index - CONTEXT_ROWS), index + CONTEXT_ROWS);
	}

	/**
	 * @param {number} first
	 * @param {number} end
	 */
	makeFold(first, end) {
		const hidden = this.rows.slice(first, end).filter(row => kindOf(row) === "instruction");
		const share = hidden.reduce((sum, row) => sum + shareOf(row), 0);
		/** @type {import("./model.js").CellModel[]} */
		const cells = this.model.columns.map(() => "");

		cells[SHARE_COLUMN] = share ? [formatPercent(share), share] : "";
		cells[this.textColumn] = `▸ ${formatCount(hidden.length)} more`;
		/** @type {ListingRow} */
		const row = [0, TONES.indexOf("dim"), "fold", ...cells];
		this.folds.set(row, [first, end]);
		return row;
	}

	fold() {
		const shown = [];

		for (let first = 0; first < this.rows.length;) {
			const next = this.isShown.indexOf(true, first);
			const end = next < 0 ? this.rows.length : next;

			if (end - first < MIN_FOLDED_ROWS) {
				shown.push(this.rows[first++]);
			} else {
				shown.push(this.makeFold(first, end));
				first = end;
			}
		}
		return shown;
	}

	/** @param {number} index of the row to go to */
	update(index) {
		this.table.setItems(this.fold());
		const element = this.table.mark(this.rows[index]);
		if (element)
			element.focus();
	}

	/** @param {ListingRow} row */
	unfold(row) {
		const range = this.folds.get(row);

		if (range) {
			this.isShown.fill(true, ...range);
			this.update(range[0]);
		}
	}

	/**
	 * Goes to the hottest of a source line's instructions.
	 * @param {ListingRow} line
	 */
	goToLine(line) {
		let isWithin = false;
		let best = -1;

		this.rows.forEach((row, i) => {
			if (kindOf(row) === "source")
				isWithin = textAt(row, this.textColumn) === textAt(line, this.textColumn);
			else if (isWithin && (best < 0 || shareOf(row) > shareOf(this.rows[best])))
				best = i;
		});
		this.showAround(best);
		this.update(best);
	}

	elements() {
		const [heading] = this.model.rows;
		const columns = columnsOf({ ...this.model, rows: this.lines })
			.filter(column => column.value || column.title === "Code");
		const lines = new Table(columns, this.lines,
			{ fits: true, onPick: line => this.goToLine(line) });
		const showAll = makeButton("Show every instruction", () => {
			this.isShown.fill(true);
			this.update(0);
			showAll.hidden = true;
		});

		lines.element.classList.add("listing");
		this.table.element.classList.add("listing");
		showAll.hidden = !this.folds.size;
		return [
			make("h2", "", textAt(heading, this.textColumn)),
			make("p", "dim", `${textAt(heading, SHARE_COLUMN)} of all samples. ` +
				"Shares below are of this function; > marks a jump target."),
			showAll,
			...this.lines.length ? [make("h2", "", "Hottest lines"), lines.element] : [],
			make("h2", "", "Instructions"),
			this.table.element,
		];
	}
}
