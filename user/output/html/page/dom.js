/** Helpers for the document. Strings become text nodes here, and never markup. */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
	const element = document.getElementById(id);

	if (!(element instanceof type))
		throw new Error(`the page has no #${id}`);
	return element;
}

/** @param {string} id */
export function part(id) {
	return byId(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className = "", ...children) {
	const element = document.createElement(tag);

	if (className)
		element.className = className;
	element.append(...children);
	return element;
}

/**
 * @param {string} text
 * @param {() => void} action
 */
export function makeButton(text, action) {
	const button = make("button", "", text);

	button.onclick = action;
	return button;
}

/**
 * Shows which of a pair of buttons is in force.
 * @param {string} offId
 * @param {string} onId
 * @param {boolean} isOn
 */
export function showSwitch(offId, onId, isOn) {
	part(offId).setAttribute("aria-pressed", String(!isOn));
	part(onId).setAttribute("aria-pressed", String(isOn));
}

/**
 * Clears a canvas, and gives it one pixel for each of the screen's. Draw in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function startDrawing(canvas) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
	context.scale(devicePixelRatio, devicePixelRatio);
	context.textBaseline = "middle";
	return context;
}

/** @param {KeyboardEvent} event */
function hasModifier(event) {
	return event.ctrlKey || event.metaKey || event.altKey;
}

/**
 * Runs the action for an event's key, if there is one.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} actions
 */
export function handleKey(event, actions) {
	const action = actions[event.key];

	if (action && !hasModifier(event)) {
		event.preventDefault();
		action();
	}
}
