/** The row of tabs. Only the tab in view is kept up to date. */
import { handleKey, makeButton, part } from "./dom.js";

/**
 * @typedef {object} Tab
 * @property {string} title
 * @property {HTMLElement} element
 * @property {boolean} showsFilters
 * @property {() => void} refresh
 */

export class Tabs {
	/** @param {Tab[]} tabs */
	constructor(tabs) {
		this.tabs = tabs;
		this.current = tabs[0];
		this.buttons = tabs.map((tab, i) => {
			const button = makeButton(tab.title, () => this.open(tab.element));

			button.setAttribute("role", "tab");
			button.onkeydown = event => handleKey(event, {
				ArrowLeft: () => this.goTo((i + tabs.length - 1) % tabs.length),
				ArrowRight: () => this.goTo((i + 1) % tabs.length),
			});
			return button;
		});
		part("tabs").append(...this.buttons);
	}

	/** @param {HTMLElement} element */
	open(element) {
		this.tabs.forEach((tab, i) => {
			const isOpen = tab.element === element;

			tab.element.hidden = !isOpen;
			this.buttons[i].setAttribute("aria-selected", String(isOpen));
			this.buttons[i].tabIndex = isOpen ? 0 : -1;
			if (isOpen)
				this.current = tab;
		});
		part("filters").hidden = !this.current.showsFilters;
		part("tooltip").hidden = true;
		this.current.refresh();
	}

	/** @param {number} index */
	goTo(index) {
		this.open(this.tabs[index].element);
		this.buttons[index].focus();
	}

	/** Moves the focus into the tab in view. */
	enter() {
		const first = this.current.element.querySelector("[tabindex='0']");

		if (first instanceof HTMLElement)
			first.focus();
	}

	keys() {
		return Object.fromEntries(this.tabs.map((_, i) => [String(i + 1), () => this.goTo(i)]));
	}
}
