/**
 * Costs by function, under the filter by which a track was last weighed. These are the sums of
 * analysis/costs.c: a stack counts once in any one row, however it recurses.
 */
import { Kind } from "./model.js";
import { newWeights } from "./track.js";

/** @typedef {import("./track.js").Track} Track */
/** @typedef {import("./track.js").Weights} Weights */

/**
 * Heaviest first.
 * @param {Weights} weights
 * @param {number} a
 * @param {number} b
 */
function compareWeights({ periods, samples }, a, b) {
	return periods[b] - periods[a] || samples[b] - samples[a];
}

export class Costs {
	/**
	 * @param {Track} track in preorder
	 * @param {boolean} foldsKernel whether the kernel's work goes to the function that called it
	 */
	constructor(track, foldsKernel) {
		const { parents, labels, kinds } = track;

		this.track = track;
		/** For each node, the first one after its descendants. */
		this.ends = parents.map((_, node) => node + 1);
		/** For each node, itself or the caller that it is folded into. */
		this.owners = parents.map((_, node) => node);
		for (let node = parents.length - 1; node > 0; node--)
			this.ends[parents[node]] = Math.max(this.ends[parents[node]], this.ends[node]);
		for (let node = 1; foldsKernel && node < parents.length; node++) {
			const caller = this.owners[parents[node]];

			if (kinds[labels[node]] === Kind.KERNEL && kinds[labels[caller]] === Kind.USER)
				this.owners[node] = caller;
		}
	}

	/**
	 * Sums the stacks that pass through nodes, by the row that each node is given.
	 * @param {(label: number, caller: number) => number} rowOf a label; 0 to skip the node
	 */
	tally(rowOf) {
		const { parents, labels, names, sides: [{ total }] } = this.track;
		const sums = newWeights(names.length);
		const countedTo = new Uint32Array(names.length);

		for (let node = 1; node < parents.length; node++) {
			if (!total.samples[node] || this.owners[node] !== node)
				continue;
			const row = rowOf(labels[node], labels[this.owners[parents[node]]]);
			if (row && node >= countedTo[row]) {
				sums.samples[row] += total.samples[node];
				sums.periods[row] += total.periods[node];
				countedTo[row] = this.ends[node];
			}
		}
		return sums;
	}

	/**
	 * The labels that have any weight in the last of the columns, sorted by each in turn.
	 * @param {Weights} first
	 * @param {Weights} last
	 */
	rank(first, last = first) {
		return [...last.samples.keys()].filter(label => last.samples[label]).sort((a, b) =>
			compareWeights(first, a, b) || compareWeights(last, a, b) ||
			this.track.compareLabels(a, b));
	}

	byFunction() {
		const { labels, kinds, names, sampledNodes, sides: [side] } = this.track;
		const total = this.tally(label => kinds[label] === Kind.NO_FUNCTION ? 0 : label);
		const self = newWeights(names.length);

		for (const node of sampledNodes) {
			self.samples[labels[this.owners[node]]] += side.self.samples[node];
			self.periods[labels[this.owners[node]]] += side.self.periods[node];
		}
		return { self, total };
	}

	/** @param {number} callee */
	callersOf(callee) {
		return this.tally((label, caller) => label === callee ? caller : 0);
	}

	/** @param {number} wanted */
	calleesOf(wanted) {
		return this.tally((label, caller) => caller === wanted ? label : 0);
	}
}
