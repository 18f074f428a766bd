/** The table of functions, and beside it the callers and callees of one. */
import { Costs } from "./costs.js";
import { make, makeButton, part } from "./dom.js";
import { formatCount, formatDuration, formatPercent, percentOf } from "./format.js";
import { Flag, Kind } from "./model.js";
import { Table } from "./table.js";

/** @typedef {import("./filters.js").Filters} Filters */
/** @typedef {import("./track.js").Track} Track */
/** @typedef {import("./table.js").Column<number>} LabelColumn */

const MAX_ROWS_TO_SCROLL = 2000;

/**
 * A share, and the amount that it is of.
 * @param {Track} track
 * @param {string} title
 * @param {() => import("./track.js").Weights} weights
 * @returns {LabelColumn[]}
 */
function weightColumns(track, title, weights) {
	const share = (/** @type {number} */ label) =>
		percentOf(weights().periods[label], track.sides[0].total.periods[0]);
	const amount = (/** @type {number} */ label) =>
		weights()[track.isWaiting ? "periods" : "samples"][label];

	return [{
		title,
		flags: Flag.PERCENT | Flag.HEAT,
		value: share,
		text: label => formatPercent(share(label)),
	}, {
		title: track.isWaiting ? "Time" : "Samples",
		flags: Flag.DIM,
		value: amount,
		text: label => (track.isWaiting ? formatDuration : formatCount)(amount(label)),
	}];
}

/**
 * @param {Track} track
 * @returns {LabelColumn}
 */
function nameColumn(track) {
	return { title: "Function", flags: Flag.SHRINK, text: label => track.names[label] };
}

/** The tab for one track. */
export class FunctionsPanel {
	/**
	 * @param {Filters} filters
	 * @param {import("./flame_panel.js").LinkFinder} findLinks
	 */
	constructor(filters, findLinks) {
		const { track } = filters;

		this.filters = filters;
		this.track = track;
		this.findLinks = findLinks;
		// All blocked time ends in the scheduler, so it goes to the function that waited.
		this.costs = new Costs(track, track !== filters.tracks[0]);
		this.sums = this.costs.byFunction();
		this.chosen = 0;
		this.table = new Table([
			...weightColumns(track, "Self", () => this.sums.self),
			...weightColumns(track, "Total", () => this.sums.total),
			nameColumn(track),
			{ title: "Object", flags: Flag.DIM, text: label => track.objects[label] },
		], /** @type {number[]} */ ([]), {
			isSortable: true,
			fits: true,
			picksOnMove: true,
			onPick: label => this.showCalls(label),
		});
		part("functions").replaceChildren(this.table.element);
	}

	refresh() {
		const { matches } = this.filters;

		this.sums = this.costs.byFunction();
		const labels = this.costs.rank(this.sums.self, this.sums.total)
			.filter(label => !matches || matches.labels[label]);
		this.table.setItems(labels);
		this.choose(labels.includes(this.chosen) ? this.chosen : labels[0] || 0);
	}

	/** @param {number} label 0 for none */
	choose(label) {
		const row = this.table.mark(label, MAX_ROWS_TO_SCROLL);

		if (row)
			row.scrollIntoView({ block: "nearest" });
		this.showCalls(label);
		return row;
	}

	/** @param {number} label */
	visit(label) {
		const row = this.choose(label);

		if (row)
			row.focus();
	}

	/**
	 * @param {string} title
	 * @param {import("./track.js").Weights} weights
	 */
	makeCalls(title, weights) {
		const labels = this.costs.rank(weights);
		const { element } = new Table(
			[...weightColumns(this.track, "Share", () => weights), nameColumn(this.track)],
			labels, {
				isSortable: true,
				fits: true,
				onPick: label => this.track.kinds[label] !== Kind.NO_FUNCTION && this.visit(label),
			});

		element.setAttribute("aria-label", title);
		return [make("h2", "", title), labels.length ? element : make("p", "dim", "None")];
	}

	/** @param {number} label */
	showCalls(label) {
		this.chosen = label;
		if (!label) {
			part("calls").replaceChildren(make("p", "dim", "No function has samples here."));
			return;
		}
		part("calls").replaceChildren(
			make("h2", "", this.track.names[label]),
			make("p", "dim", this.track.objects[label]),
			...this.findLinks(label).map(link => makeButton(link.text, link.follow)),
			...this.makeCalls("Callers", this.costs.callersOf(label)),
			...this.makeCalls("Callees", this.costs.calleesOf(label)));
	}
}
