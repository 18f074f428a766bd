/** The flame graph's tab: its switches, its tooltip, and the line about the selected frame. */
import { byId, make, makeButton, part, showSwitch } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { formatChange, formatDuration, formatPercent, formatSamples, percentOf } from "./format.js";
import { Frame } from "./frames.js";
import { Kind } from "./model.js";
import { makeLegend } from "./paint.js";

/** @typedef {import("./filters.js").Filters} Filters */

/**
 * A way from a function to another tab.
 * @typedef {{text: string, key: string, follow: () => void}} Link
 * @typedef {(label: number) => Link[]} LinkFinder
 */

const TOOLTIP_GAP = 14;

/** @param {Frame} frame */
function describeAmounts({ shape: { track, isBottomUp }, samples, costs, nodes, parent }) {
	if (track.isDiff)
		return formatChange(costs[0], costs[1], track.unit);

	const { self, total } = track.sides[0];
	const share = (/** @type {number} */ period) =>
		formatPercent(percentOf(period, total.periods[0]));
	const amount = track.isWaiting ?
		`${formatDuration(costs[0])} blocked` : formatSamples(samples[0]);
	const own = isBottomUp || !parent ? "" : `, self ${share(self.periods[nodes[0]])}`;

	return `${share(costs[0])}, ${amount}${own}`;
}

/** @param {Frame} frame */
function describeFrame(frame) {
	const { names, objects, kinds } = frame.shape.track;
	const isKernel = kinds[frame.label] === Kind.KERNEL;
	const traits = [objects[frame.label], isKernel && "kernel", frame.isInlined && "inlined"];

	return [
		make("b", "", names[frame.label]),
		make("span", "dim", traits.filter(Boolean).join(", ")),
		make("span", "amounts", describeAmounts(frame)),
	];
}

/**
 * @param {Frame | null} frame
 * @param {MouseEvent} event
 */
function showTooltip(frame, { clientX, clientY }) {
	const tooltip = part("tooltip");

	tooltip.hidden = !frame;
	if (!frame)
		return;
	tooltip.replaceChildren(...describeFrame(frame));
	const { offsetWidth, offsetHeight } = tooltip;
	const fitsBelow = clientY + TOOLTIP_GAP + offsetHeight < innerHeight;
	tooltip.style.left = `${Math.min(clientX, innerWidth - offsetWidth - TOOLTIP_GAP)}px`;
	tooltip.style.top = `${clientY + (fitsBelow ? TOOLTIP_GAP : -TOOLTIP_GAP - offsetHeight)}px`;
}

export class FlamePanel {
	/**
	 * @param {Filters} filters
	 * @param {LinkFinder} findLinks
	 */
	constructor(filters, findLinks) {
		this.filters = filters;
		this.findLinks = findLinks;
		this.isBottomUp = false;
		this.widths = byId("widths", HTMLSelectElement);
		this.graph = new FlameGraph(this.makeRoot(), {
			onChange: () => this.describeSelection(),
			onHover: showTooltip,
		});

		// Of the filters, a diff has only the search.
		if (filters.track.isDiff)
			part("legend").after(part("matched"), part("search"));
		this.widths.hidden = !filters.track.isDiff;
		this.widths.onchange = () => this.graph.show(this.makeRoot());
		part("top-down").onclick = () => this.turn(false);
		part("bottom-up").onclick = () => this.turn(true);
		part("reset-zoom").onclick = () => this.resetZoom();
	}

	makeRoot() {
		return Frame.root({
			track: this.filters.track,
			timesWeighed: this.filters.track.timesWeighed,
			isBottomUp: this.isBottomUp,
			widths: this.widths.value.split(",").map(Number),
		});
	}

	refresh() {
		const { matches, track } = this.filters;
		const { root } = this.graph;
		const isCurrent = root.shape.track === track &&
			root.shape.timesWeighed === track.timesWeighed;

		part("legend").replaceChildren(...makeLegend(track));
		this.graph.matches = matches && matches.labels;
		this.graph.show(isCurrent ? root : this.makeRoot());
	}

	/** @param {boolean} isBottomUp */
	turn(isBottomUp) {
		this.isBottomUp = isBottomUp;
		showSwitch("top-down", "bottom-up", isBottomUp);
		this.graph.show(this.makeRoot());
	}

	resetZoom() {
		this.graph.zoomTo(this.graph.root);
		this.graph.canvas.focus();
	}

	links() {
		const { label, shape } = this.graph.selected;

		return shape.track.kinds[label] === Kind.NO_FUNCTION ? [] : this.findLinks(label);
	}

	describeSelection() {
		const { selected, zoomed, root } = this.graph;

		part("tooltip").hidden = true;
		part("reset-zoom").hidden = zoomed === root;
		part("frame").replaceChildren(...describeFrame(selected),
			...this.links().map(link => makeButton(link.text, link.follow)));
	}

	keys() {
		return {
			...Object.fromEntries(this.links().map(link => [link.key, link.follow])),
			b: () => this.turn(!this.isBottomUp),
			Escape: () => this.resetZoom(),
		};
	}
}
