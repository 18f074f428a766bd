/** The data that bpfprof appends to the page, as html_tabs.c and html_tracks.c write it. */
import { byId } from "./dom.js";

/**
 * @typedef {object} Model
 * @property {string} subject
 * @property {string[]} headlines
 * @property {string[]} notes
 * @property {TabModel[]} tabs
 * @property {TrackModel[]} tracks
 * @property {{comm: string, tid?: number}[]} threads
 * @property {number} startNs
 * @property {number} tickNs
 * @property {number} tickCount 0 if there is no timeline
 *
 * @typedef {object} TrackModel Its arrays are indexed by label, but for `scales`.
 * @property {boolean} isWaiting
 * @property {string} unit of a diff's costs
 * @property {string[]} names
 * @property {string[]} objects
 * @property {number[]} kinds
 * @property {number[]} scales from periods to costs: one, or a diff's old and new
 *
 * @typedef {{title: string, sections: SectionModel[]}} TabModel
 *
 * @typedef {object} SectionModel
 * @property {string} title
 * @property {string} [object] set for the code of the function that the title names
 * @property {string[]} headlines
 * @property {string[]} notes
 * @property {TableModel[]} tables
 *
 * @typedef {object} TableModel
 * @property {string} title
 * @property {{title: string, flags: number}[]} columns
 * @property {RowModel[]} rows
 * @property {number} rowsCut
 *
 * @typedef {[depth: number, tone: number, kind: string, ...cells: CellModel[]]} RowModel
 * @typedef {string | [text: string, value: number] | {path: string[]}} CellModel
 */

/** enum flame_kind */
export const Kind = { USER: 0, KERNEL: 1, NO_FUNCTION: 2 };

/** enum column_flag */
export const Flag = { PERCENT: 1, HEAT: 4, INDENT: 8, SHRINK: 16, DIM: 64, CODE: 128, RIGHT: 256 };

/** enum row_tone, as classes of the style sheet */
export const TONES = ["", "dim", "strong", "worse", "better"];

/** @param {string} id */
function unpack(id) {
	const text = atob(byId(id, HTMLScriptElement).text);
	const bytes = new Uint8Array(text.length);

	for (let i = 0; i < text.length; i++)
		bytes[i] = text.charCodeAt(i);
	const packed = /** @type {ReadableStream} */ (new Response(bytes).body);
	return new Response(packed.pipeThrough(new DecompressionStream("deflate")));
}

/** Reads LEB128 numbers, which are exact below 2^53. */
export class NumberReader {
	/** @param {ArrayBuffer} buffer */
	constructor(buffer) {
		this.bytes = new Uint8Array(buffer);
		this.at = 0;
	}

	next() {
		let byte = this.bytes[this.at++];
		let value = byte & 0x7f;

		for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
			byte = this.bytes[this.at++];
			value += (byte & 0x7f) * scale;
		}
		return value;
	}

	/**
	 * @template {Uint32Array | Float64Array} T
	 * @param {T} column
	 */
	fill(column) {
		for (let i = 0; i < column.length; i++)
			column[i] = this.next();
		return column;
	}
}

/** @returns {Promise<[Model, NumberReader]>} */
export function loadModel() {
	return Promise.all([
		unpack("model-data").json(),
		unpack("track-data").arrayBuffer().then(buffer => new NumberReader(buffer)),
	]);
}
