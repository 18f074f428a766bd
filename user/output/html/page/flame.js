/** The flame graph's canvas: its layout, zoom and selection, by pointer and by keys. */
import { byId, handleKey, part, startDrawing } from "./dom.js";
import { Painter, ROW_HEIGHT, readColours } from "./paint.js";

/** @typedef {import("./frames.js").Frame} Frame */

/**
 * @typedef {{frame: Frame, left: number, width: number}} Box
 *
 * @typedef {object} Row
 * @property {Box[]} boxes
 * @property {Box[]} remainders the room taken by each frame's children that are too narrow to draw
 *
 * @typedef {object} FlameListener
 * @property {() => void} onChange of the zoom or the selection
 * @property {(frame: Frame | null, event: MouseEvent) => void} onHover
 */

const MIN_BOX_WIDTH = 1;

/**
 * @param {Box[]} parents
 * @param {number} scale pixels for each unit of size
 * @returns {Row}
 */
function layOutRow(parents, scale) {
	/** @type {Row} */
	const row = { boxes: [], remainders: [] };

	for (const parent of parents) {
		let left = parent.left;
		let rest = 0;

		for (const frame of parent.frame.children()) {
			const width = frame.size * scale;

			if (width < MIN_BOX_WIDTH) {
				rest += width;
			} else {
				row.boxes.push({ frame, left, width });
				left += width;
			}
		}
		if (rest >= MIN_BOX_WIDTH)
			row.remainders.push({ frame: parent.frame, left, width: rest });
	}
	return row;
}

export class FlameGraph {
	/**
	 * @param {Frame} root
	 * @param {FlameListener} listener
	 */
	constructor(root, listener) {
		this.canvas = byId("flame", HTMLCanvasElement);
		this.scroller = part("flame-scroller");
		this.listener = listener;
		this.painter = new Painter(root.shape.track);
		this.root = root;
		this.zoomed = root;
		this.selected = root;
		/** @type {boolean[] | null} by label */
		this.matches = null;
		/** @type {Row[]} */
		this.rows = [];

		this.canvas.onclick = event => this.zoomTo(this.frameAt(event) || this.zoomed);
		this.canvas.onmousemove = event => this.hover(this.frameAt(event), event);
		this.canvas.onmouseleave = event => this.hover(null, event);
		this.canvas.onkeydown = event => this.onKey(event);
		this.scroller.onscroll = () => this.draw();
		new ResizeObserver(() => this.layOut()).observe(this.scroller);
	}

	/**
	 * Keeps the zoom and the selection, if the graph is the same one with other weights.
	 * @param {Frame} root
	 */
	show(root) {
		const [before, after] = [this.root.shape, root.shape];
		const isAlike = before.track === after.track && before.isBottomUp === after.isBottomUp;

		if (before.track !== after.track)
			this.painter = new Painter(after.track);
		if (!isAlike)
			this.scroller.scrollTop = 0;
		this.root = root;
		this.zoomed = isAlike ? root.find(this.zoomed) : root;
		this.selected = isAlike ? root.find(this.selected) : root;
		this.layOut();
		this.listener.onChange();
	}

	layOut() {
		const width = this.scroller.clientWidth;

		if (!width)
			return;
		this.rows = this.zoomed.path().map(
			frame => ({ boxes: [{ frame, left: 0, width }], remainders: [] }));
		for (let row = this.rows[this.zoomed.depth]; row.boxes.length;) {
			row = layOutRow(row.boxes, width / this.zoomed.size);
			this.rows.push(row);
		}
		part("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.canvas.style.height = `${this.scroller.clientHeight}px`;
		this.draw();
	}

	/** @param {Frame} frame */
	emphasisOf(frame) {
		if (this.matches)
			return this.matches[frame.label] ? "match" : "faded";
		return frame.depth < this.zoomed.depth ? "faded" : "plain";
	}

	draw() {
		const context = startDrawing(this.canvas);
		const colours = readColours();
		const scroll = this.scroller.scrollTop;
		const first = Math.floor(Math.max(0, scroll) / ROW_HEIGHT);
		const count = Math.ceil(this.canvas.clientHeight / ROW_HEIGHT) + 1;

		context.strokeStyle = colours.ink;
		context.lineWidth = 2;
		this.rows.slice(first, first + count).forEach((row, i) => {
			const top = (first + i) * ROW_HEIGHT - scroll;

			context.fillStyle = colours.plain;
			for (const { left, width } of row.remainders)
				context.fillRect(left, top, width - 0.5, ROW_HEIGHT - 1);
			for (const box of row.boxes) {
				this.painter.draw(context, colours, box, top, this.emphasisOf(box.frame));
				if (box.frame === this.selected && box.frame !== this.root)
					context.strokeRect(box.left + 1, top + 1, box.width - 3, ROW_HEIGHT - 3);
			}
		});
	}

	/** @param {MouseEvent} event */
	frameAt({ offsetX, offsetY }) {
		const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
		const box = row && row.boxes.find(
			({ left, width }) => offsetX >= left && offsetX < left + width);

		return box ? box.frame : null;
	}

	/**
	 * @param {Frame | null} frame
	 * @param {MouseEvent} event
	 */
	hover(frame, event) {
		this.canvas.style.cursor = frame ? "pointer" : "";
		this.listener.onHover(frame, event);
	}

	/**
	 * Scrolls if the frame is low in the view, since what matters now is below it.
	 * @param {Frame} frame
	 */
	zoomTo(frame) {
		const least = frame.depth * ROW_HEIGHT - this.scroller.clientHeight / 3;

		this.zoomed = frame;
		this.layOut();
		this.scroller.scrollTop = Math.max(this.scroller.scrollTop, least);
		this.select(frame);
	}

	/** @param {Frame} frame */
	select(frame) {
		const top = frame.depth * ROW_HEIGHT;
		const least = top + 2 * ROW_HEIGHT - this.scroller.clientHeight;

		this.selected = frame;
		this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, least), top);
		this.draw();
		this.listener.onChange();
	}

	/**
	 * The zoom follows a move that would leave it.
	 * @param {Frame | null | undefined} frame
	 */
	moveTo(frame) {
		if (frame && frame.path().includes(this.zoomed))
			this.select(frame);
		else if (frame)
			this.zoomTo(frame);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const frame = this.selected;
		const siblings = frame.parent ? frame.parent.children() : [frame];

		handleKey(event, {
			ArrowUp: () => this.moveTo(frame.parent),
			ArrowDown: () => this.moveTo(frame.children()[0]),
			ArrowLeft: () => this.moveTo(siblings[siblings.indexOf(frame) - 1]),
			ArrowRight: () => this.moveTo(siblings[siblings.indexOf(frame) + 1]),
			Enter: () => this.zoomTo(frame),
		});
	}
}
