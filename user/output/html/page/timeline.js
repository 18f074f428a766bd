/** Samples over time, on which a drag selects a range of ticks. */
import { byId, startDrawing } from "./dom.js";
import { Kind } from "./model.js";
import { ownColour, readColours } from "./paint.js";

/** @typedef {import("./track.js").Track} Track */

/**
 * @typedef {object} Scene
 * @property {Track} track
 * @property {import("./track.js").Filter} filter
 * @property {import("./search.js").Matches | null} matches
 */

const AXIS_HEIGHT = 17;
const MIN_MARK_SPACING = 80;
const MIN_BAR_WIDTH = 3;
const MIN_SAMPLES_IN_BAR = 10; // fewer would show the sampling rate, not the load
const MIN_BARS = 40;
const MIN_DRAG = 3;

/** A bar's parts, from the bottom. The last is the threads that the filter leaves out. */
const Layer = { MATCH: 0, OWN: 1, KERNEL: 2, OTHERS: 3 };

/**
 * The least of 1, 2, 5, 10, 20 and so on that is enough.
 * @param {number} least
 */
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(least));

	return power * ([1, 2, 5].find(step => step * power >= least) || 10);
}

export class Timeline {
	/**
	 * @param {import("./model.js").Model} model
	 * @param {() => Scene} getScene
	 * @param {(from: number, to: number) => void} onSelect
	 */
	constructor(model, getScene, onSelect) {
		this.canvas = byId("timeline", HTMLCanvasElement);
		this.model = model;
		this.getScene = getScene;
		this.onSelect = onSelect;
		/** @type {number | null} where the drag began */
		this.anchor = null;

		this.canvas.hidden = !model.tickCount;
		this.canvas.onpointerdown = event => {
			this.anchor = event.button ? null : event.offsetX;
			this.canvas.setPointerCapture(event.pointerId);
		};
		this.canvas.onpointermove = event => this.dragTo(event.offsetX);
		this.canvas.onpointerup = event => this.dragTo(event.offsetX);
		this.canvas.onlostpointercapture = () => { this.anchor = null; };
		new ResizeObserver(() => this.draw()).observe(this.canvas);
	}

	/**
	 * A click without a drag selects everything again.
	 * @param {number} x
	 */
	dragTo(x) {
		const ticksPerPixel = this.model.tickCount / this.canvas.clientWidth;

		if (this.anchor === null)
			return;
		if (Math.abs(x - this.anchor) < MIN_DRAG)
			this.onSelect(0, Infinity);
		else
			this.onSelect(Math.floor(Math.min(x, this.anchor) * ticksPerPixel),
				Math.ceil(Math.max(x, this.anchor) * ticksPerPixel));
	}

	/**
	 * Each bar's periods, by layer.
	 * @param {Scene} scene
	 * @param {number} ticksInBar
	 */
	sumBars({ track, filter, matches }, ticksInBar) {
		const { ticks, threads, leaves, periods } = track.sides[0];
		const count = Math.ceil(this.model.tickCount / ticksInBar);
		const bars = Array.from({ length: count }, () => [0, 0, 0, 0]);

		for (let i = 0; i < ticks.length; i++) {
			let layer = Layer.OWN;

			if (filter.threads && !filter.threads[threads[i]])
				layer = Layer.OTHERS;
			else if (matches && matches.stacks[leaves[i]])
				layer = Layer.MATCH;
			else if (!track.isWaiting && track.kinds[track.labels[leaves[i]]] === Kind.KERNEL)
				layer = Layer.KERNEL;
			bars[Math.floor(ticks[i] / ticksInBar)][layer] += periods[i];
		}
		return bars;
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Record<string, string>} colours
	 * @param {Scene} scene
	 */
	drawBars(context, colours, scene) {
		const { tickCount } = this.model;
		const { clientWidth: width, clientHeight: height } = this.canvas;
		const samples = scene.track.sides[0].samples.reduce((sum, count) => sum + count, 0);
		const most = Math.max(MIN_BARS, samples / MIN_SAMPLES_IN_BAR);
		const ticksInBar = Math.ceil(tickCount / Math.min(width / MIN_BAR_WIDTH, most));
		const bars = this.sumBars(scene, ticksInBar);
		const tallest = Math.max(1, ...bars.map(bar => bar.reduce((a, b) => a + b)));
		const fills = ["match", ownColour(scene.track), "kernel", "plain"];
		const edge = (/** @type {number} */ i) => Math.round(i * ticksInBar * width / tickCount);

		bars.forEach((bar, i) => {
			let top = height - AXIS_HEIGHT;

			bar.forEach((period, layer) => {
				const size = (height - AXIS_HEIGHT - 1) * period / tallest;

				top -= size;
				context.fillStyle = colours[fills[layer]];
				context.fillRect(edge(i), top, edge(i + 1) - edge(i), size);
			});
		});
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Record<string, string>} colours
	 */
	drawAxis(context, colours) {
		const { startNs, tickNs, tickCount } = this.model;
		const { clientWidth: width, clientHeight: height } = this.canvas;
		const nsPerPixel = tickCount * tickNs / width;
		const stepNs = roundStep(MIN_MARK_SPACING * nsPerPixel);

		context.font = "11px system-ui, sans-serif";
		for (let i = 0; i <= width / MIN_MARK_SPACING; i++) {
			const ns = (Math.ceil(startNs / stepNs) + i) * stepNs;
			const x = Math.round((ns - startNs) / nsPerPixel);
			const text = `${ns / 1e9} s`;

			if (x + context.measureText(text).width + 4 > width)
				break;
			context.fillStyle = colours.rule;
			context.fillRect(x, height - AXIS_HEIGHT, 1, AXIS_HEIGHT);
			context.fillStyle = colours.dim;
			context.fillText(text, x + 4, height - AXIS_HEIGHT / 2 + 1);
		}
	}

	draw() {
		const width = this.canvas.clientWidth;

		if (!width)
			return;
		const scene = this.getScene();
		const context = startDrawing(this.canvas);
		const colours = readColours();
		const height = this.canvas.clientHeight - AXIS_HEIGHT;
		const [left, right] = [scene.filter.from, scene.filter.to].map(
			tick => Math.round(width * tick / this.model.tickCount));

		this.drawBars(context, colours, scene);
		this.drawAxis(context, colours);
		if (left === 0 && right === width)
			return;
		context.fillStyle = colours.paper;
		context.globalAlpha = 0.7;
		context.fillRect(0, 0, left, height);
		context.fillRect(right, 0, width - right, height);
		context.globalAlpha = 1;
		context.strokeStyle = colours.accent;
		context.lineWidth = 2;
		context.strokeRect(left, 1, right - left, height - 1);
	}
}
