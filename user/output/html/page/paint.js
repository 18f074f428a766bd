/** How frames look. The colours themselves are in the style sheet. */
import { make } from "./dom.js";
import { shorterNames } from "./format.js";
import { Kind } from "./model.js";

/** @typedef {import("./frames.js").Frame} Frame */
/** @typedef {import("./track.js").Track} Track */

export const ROW_HEIGHT = 19;
const CANVAS_FONT = "12px system-ui, sans-serif";
const LABEL_PADDING = 4;
const MIN_LABEL_WIDTH = 22;
const MIN_KEPT_CHARACTERS = 3;
const INLINED_OPACITY = 0.45;
const FADED_OPACITY = 0.4;
const USER_COLOURS = ["user", "user-2", "user-3"];
const COLOUR_NAMES = [
	"paper", "rule", "ink", "dim", "accent", "kernel", "waiting", "plain", "worse", "better",
	"match", "match-ink", ...USER_COLOURS,
];

/** @returns {Record<string, string>} the colours of the present theme */
export function readColours() {
	const style = getComputedStyle(document.documentElement);

	return Object.fromEntries(COLOUR_NAMES.map(
		name => [name, style.getPropertyValue(`--${name}`).trim()]));
}

/** @param {Track} track */
export function ownColour(track) {
	return track.isWaiting ? "waiting" : "user";
}

/**
 * From -1 (gone) to 1 (new): the change, less two standard errors of sampling, as a fraction of the
 * larger side. svg.c colours by the same rule.
 * @param {Frame} frame
 */
function clearChange({ costs: [before, after], samples }) {
	const variance = before ** 2 / (samples[0] || 1) + after ** 2 / (samples[1] || 1);
	const beyondNoise = Math.max(0, Math.abs(after - before) - 2 * Math.sqrt(variance));

	return Math.sign(after - before) * beyondNoise / Math.max(before, after);
}

/**
 * @param {Frame} frame
 * @param {Map<string, string>} objectColours
 * @returns {[colour: string, opacity: number]}
 */
function paintOf(frame, objectColours) {
	const { track } = frame.shape;
	const kind = track.kinds[frame.label];

	if (track.isDiff) {
		const change = clearChange(frame);

		if (!change)
			return ["plain", 1];
		return [change > 0 ? "worse" : "better", 0.2 + 0.8 * Math.sqrt(Math.abs(change))];
	}
	if (kind === Kind.NO_FUNCTION)
		return ["plain", 1];
	const own = objectColours.get(track.objects[frame.label]) || "waiting";
	// Neighbours differ a little, and a function looks the same wherever it appears.
	return [
		kind === Kind.KERNEL ? "kernel" : own,
		frame.isInlined ? INLINED_OPACITY : 1 - 0.08 * (frame.label % 4),
	];
}

/** @param {Track} track */
export function makeLegend(track) {
	const own = ownColour(track);
	const keys = track.isDiff ?
		[["costs more", "worse"], ["costs less", "better"], ["within sampling noise", "plain"]] :
		[[own, own], ["kernel [k]", "kernel"], ["inlined", own]];

	return keys.map(([text, colour]) => {
		const swatch = make("span", "swatch");
		const isInlined = text === "inlined";

		swatch.style.background = `var(--${colour})`;
		swatch.style.opacity = String(isInlined ? INLINED_OPACITY : 1);
		return make("span", isInlined ? "inlined" : "", swatch, text);
	});
}

/** Draws the frames of one track. */
export class Painter {
	/** @param {Track} track */
	constructor(track) {
		const objects = track.objects.filter((_, label) => track.kinds[label] === Kind.USER);

		this.track = track;
		/** Warm hues in turn, so that a call into a library shows. */
		this.objectColours = new Map([...new Set(track.isWaiting ? [] : objects)].map(
			(object, i) => [object, USER_COLOURS[i % USER_COLOURS.length]]));
		/** @type {Map<number, {text: string, width: number}[]>} by label, longest first */
		this.forms = new Map();
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} label
	 * @param {number} room
	 */
	fittingText(context, label, room) {
		let forms = this.forms.get(label);

		if (!forms) {
			const texts = shorterNames(this.track.names[label]);

			if (this.track.kinds[label] === Kind.KERNEL)
				texts.unshift(`${texts[0]} [k]`);
			forms = texts.map(text => ({ text, width: context.measureText(text).width }));
			this.forms.set(label, forms);
		}
		const { text, width } = forms.find(form => form.width <= room) || forms[forms.length - 1];
		if (width <= room)
			return text;
		const kept = [...text].slice(0, Math.max(0, text.length * room / width - 1.5));
		return kept.length < MIN_KEPT_CHARACTERS ? "" : `${kept.join("")}…`;
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Record<string, string>} colours
	 * @param {import("./flame.js").Box} box
	 * @param {number} top
	 * @param {"match" | "faded" | "plain"} emphasis
	 */
	draw(context, colours, { frame, left, width }, top, emphasis) {
		const [colour, opacity] =
			emphasis === "match" ? ["match", 1] : paintOf(frame, this.objectColours);
		const room = width - 2 * LABEL_PADDING;

		context.fillStyle = colours[colour];
		context.globalAlpha = opacity * (emphasis === "faded" ? FADED_OPACITY : 1);
		context.fillRect(left, top, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
		context.globalAlpha = 1;
		if (room < MIN_LABEL_WIDTH)
			return;
		context.font = frame.isInlined ? `italic ${CANVAS_FONT}` : CANVAS_FONT;
		context.fillStyle = colours[{ match: "match-ink", faded: "dim", plain: "ink" }[emphasis]];
		context.fillText(this.fittingText(context, frame.label, room), left + LABEL_PADDING,
			top + ROW_HEIGHT / 2, room);
	}
}
