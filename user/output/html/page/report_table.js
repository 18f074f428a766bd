/** Turns the finished tables of the model into those of table.js. */
import { Flag, TONES } from "./model.js";

/** @typedef {import("./model.js").RowModel} RowModel */

const FIRST_CELL = 3;

/**
 * @param {RowModel} row
 * @param {number} column
 */
function cellAt(row, column) {
	return /** @type {import("./model.js").CellModel} */ (row[FIRST_CELL + column]);
}

/**
 * @param {RowModel} row
 * @param {number} column
 */
export function textAt(row, column) {
	const cell = cellAt(row, column);

	if (typeof cell === "string")
		return cell;
	return Array.isArray(cell) ? cell[0] : cell.path.join(" ← ");
}

/**
 * @param {RowModel} row
 * @param {number} column
 */
export function valueAt(row, column) {
	const cell = cellAt(row, column);

	return Array.isArray(cell) ? cell[1] : NaN;
}

/** @param {RowModel} row */
export function kindOf(row) {
	return row[2];
}

/** @param {RowModel} row */
export function rowClass(row) {
	return kindOf(row) === "source" ? "source" : TONES[row[1]];
}

/**
 * As in the text report, a column in which nothing is known is left out.
 * @param {import("./model.js").TableModel} table
 * @returns {import("./table.js").Column<RowModel>[]}
 */
export function columnsOf({ columns, rows }) {
	return columns.flatMap(({ title, flags }, i) => {
		const isNumeric = rows.some(row => Array.isArray(cellAt(row, i)));
		const isPath = rows.some(row => cellAt(row, i).constructor === Object);
		const isLong = isPath || flags & Flag.INDENT || (!flags && i === columns.length - 1);

		return rows.every(row => ["", "-"].includes(textAt(row, i))) ? [] : [{
			title,
			flags,
			text: row => textAt(row, i),
			value: isNumeric ? row => valueAt(row, i) : undefined,
			className: isLong && !isNumeric ? "wraps" : "",
		}];
	});
}
