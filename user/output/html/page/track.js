/** A call tree and its samples, which can be weighed again under any filter. */

/** @typedef {import("./model.js").NumberReader} NumberReader */

/**
 * @typedef {object} Filter
 * @property {number} from the first tick
 * @property {number} to the tick after the last
 * @property {boolean[] | null} threads which pass; null for all
 *
 * @typedef {{samples: Float64Array, periods: Float64Array}} Weights
 */

/** enum node_flag */
const NODE_INLINED = 1;
const NODE_SAMPLED = 2;

/**
 * @param {number} count
 * @returns {Weights}
 */
export function newWeights(count) {
	return { samples: new Float64Array(count), periods: new Float64Array(count) };
}

/** One profile's samples, as rows in order of tick, and the weights that they give each node. */
export class Side {
	/**
	 * @param {NumberReader} reader
	 * @param {number[]} sampledNodes
	 * @param {number} nodeCount
	 * @param {number} scale
	 */
	constructor(reader, sampledNodes, nodeCount, scale) {
		const count = reader.next();
		const basePeriod = reader.next();

		this.scale = scale;
		this.ticks = reader.fill(new Uint32Array(count));
		this.threads = reader.fill(new Uint32Array(count));
		this.leaves = reader.fill(new Uint32Array(count));
		this.samples = reader.fill(new Float64Array(count));
		this.periods = reader.fill(new Float64Array(count));
		for (let i = 0, tick = 0, leaf = 0; i < count; i++) {
			const follows = i && !this.ticks[i] && this.threads[i] === this.threads[i - 1];

			leaf = this.leaves[i] + (follows ? leaf : 0);
			tick += this.ticks[i];
			this.ticks[i] = tick;
			this.leaves[i] = sampledNodes[leaf];
			this.periods[i] += this.samples[i] * basePeriod;
		}
		this.self = newWeights(nodeCount);
		this.total = newWeights(nodeCount);
	}

	/**
	 * @param {Filter} filter
	 * @param {Uint32Array} parents
	 */
	weigh({ from, to, threads }, parents) {
		const { self, total, ticks, leaves } = this;

		self.samples.fill(0);
		self.periods.fill(0);
		for (let i = 0; i < ticks.length && ticks[i] < to; i++) {
			if (ticks[i] >= from && (!threads || threads[this.threads[i]])) {
				self.samples[leaves[i]] += this.samples[i];
				self.periods[leaves[i]] += this.periods[i];
			}
		}
		total.samples.set(self.samples);
		total.periods.set(self.periods);
		for (let node = parents.length - 1; node > 0; node--) {
			total.samples[parents[node]] += total.samples[node];
			total.periods[parents[node]] += total.periods[node];
		}
	}
}

/** Node 0 is the root, and parents come before their children: in preorder, except in a diff. */
export class Track {
	/**
	 * @param {import("./model.js").TrackModel} model
	 * @param {NumberReader} reader
	 */
	constructor(model, reader) {
		const count = reader.next();
		/** @type {number[]} */
		const sampledNodes = [];

		this.names = model.names;
		this.objects = model.objects;
		this.kinds = model.kinds;
		this.unit = model.unit;
		this.isWaiting = model.isWaiting;
		this.timesWeighed = 0;
		this.isDiff = model.scales.length > 1;
		this.parents = reader.fill(new Uint32Array(count));
		this.labels = reader.fill(new Uint32Array(count));
		this.flags = reader.fill(new Uint32Array(count));
		this.firstChildren = new Uint32Array(count);
		this.nextSiblings = new Uint32Array(count);
		for (let node = count - 1; node > 0; node--) {
			const parent = node - this.parents[node];

			this.parents[node] = parent;
			this.nextSiblings[node] = this.firstChildren[parent];
			this.firstChildren[parent] = node;
			if (this.flags[node] & NODE_SAMPLED)
				sampledNodes.push(node);
		}
		this.sampledNodes = sampledNodes.reverse();
		this.sides = model.scales.map(scale => new Side(reader, sampledNodes, count, scale));
	}

	/** @param {Filter} filter */
	weigh(filter) {
		for (const side of this.sides)
			side.weigh(filter, this.parents);
		this.timesWeighed++;
	}

	/** @param {number} node */
	isInlined(node) {
		return (this.flags[node] & NODE_INLINED) !== 0;
	}

	/**
	 * The function whose machine code holds a function's heaviest copy: itself, unless inlined.
	 * @param {number} label
	 */
	hostOf(label) {
		const { periods } = this.sides[0].total;
		let heaviest = 0;

		for (let node = 1; node < periods.length; node++) {
			if (this.labels[node] === label && (!heaviest || periods[node] > periods[heaviest]))
				heaviest = node;
		}
		while (this.isInlined(heaviest))
			heaviest = this.parents[heaviest];
		return this.labels[heaviest];
	}

	/**
	 * Orders labels by name, then by object.
	 * @param {number} a
	 * @param {number} b
	 */
	compareLabels(a, b) {
		const texts = this.names[a] === this.names[b] ? this.objects : this.names;

		return Number(texts[a] > texts[b]) - Number(texts[a] < texts[b]);
	}
}
