/**
 * The frames of a flame graph. A frame makes its children only when asked, so a graph costs what
 * is wide enough to see; a whole bottom-up tree would be as large as all stacks laid end to end.
 */

/** @typedef {import("./track.js").Track} Track */

/**
 * @typedef {object} Shape
 * @property {Track} track
 * @property {number} timesWeighed of the track, when the frames took their weights
 * @property {boolean} isBottomUp
 * @property {number[]} widths for each side, how much its cost adds to a frame's size
 */

export class Frame {
	/**
	 * @param {Shape} shape
	 * @param {Frame | null} parent
	 * @param {number} label
	 */
	constructor(shape, parent, label) {
		this.shape = shape;
		this.parent = parent;
		this.label = label;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.isInlined = parent !== null;
		this.size = 0;
		this.samples = [0, 0];
		this.costs = [0, 0];
		/** @type {number[]} the tree's nodes that it stands for; top-down, just one */
		this.nodes = [];
		/** @type {number[]} bottom-up, the sampled node that has climbed to each of those */
		this.origins = [];
		/** @type {Frame[] | null} */
		this.madeChildren = null;
	}

	/** @param {Shape} shape */
	static root(shape) {
		const root = new Frame(shape, null, 0);

		root.add(0, 0, "total");
		return root;
	}

	/**
	 * @param {number} node
	 * @param {number} origin the node whose weight is added
	 * @param {"self" | "total"} which
	 */
	add(node, origin, which) {
		const { track, widths } = this.shape;

		for (let i = 0; i < track.sides.length; i++) {
			const side = track.sides[i];
			const cost = side[which].periods[origin] * side.scale;

			this.samples[i] += side[which].samples[origin];
			this.costs[i] += cost;
			this.size += cost * widths[i];
		}
		this.isInlined = this.isInlined && track.isInlined(node);
		this.nodes.push(node);
		this.origins.push(origin);
	}

	callees() {
		const { firstChildren, nextSiblings, labels } = this.shape.track;
		const frames = [];

		for (let node = firstChildren[this.nodes[0]]; node; node = nextSiblings[node]) {
			const frame = new Frame(this.shape, this, labels[node]);

			frame.add(node, node, "total");
			frames.push(frame);
		}
		return frames;
	}

	callers() {
		const { parents, labels, sampledNodes, sides } = this.shape.track;
		const origins = this.parent ? this.origins :
			sampledNodes.filter(node => sides.some(side => side.self.samples[node]));
		/** @type {Map<number, Frame>} */
		const frames = new Map();

		origins.forEach((origin, i) => {
			const node = this.parent ? parents[this.nodes[i]] : origin;
			let frame = frames.get(labels[node]);

			if (!node)
				return;
			if (!frame)
				frames.set(labels[node], frame = new Frame(this.shape, this, labels[node]));
			frame.add(node, origin, "self");
		});
		this.nodes = [];
		this.origins = [];
		return [...frames.values()];
	}

	/** @returns {Frame[]} widest first */
	children() {
		if (!this.madeChildren) {
			const { track, isBottomUp } = this.shape;

			this.madeChildren = (isBottomUp ? this.callers() : this.callees())
				.filter(frame => frame.size > 0)
				.sort((a, b) => b.size - a.size || track.compareLabels(a.label, b.label));
		}
		return this.madeChildren;
	}

	/** From the root down to this frame. */
	path() {
		const frames = [];

		for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
			frames.push(frame);
		return frames.reverse();
	}

	/**
	 * From this root, the frame that has the same path as one of another graph, or else its nearest
	 * ancestor that is here.
	 * @param {Frame} other
	 */
	find(other) {
		/** @type {Frame} */
		let frame = this;

		for (const step of other.path().slice(1)) {
			const child = frame.children().find(each => each.label === step.label);

			if (!child)
				break;
			frame = child;
		}
		return frame;
	}
}
