/** Starts the page, and joins its parts. */
import { byId, handleKey, make, part } from "./dom.js";
import { Filters } from "./filters.js";
import { FlamePanel } from "./flame_panel.js";
import { FunctionsPanel } from "./functions_panel.js";
import { loadModel } from "./model.js";
import { ReportPanel } from "./report_panel.js";
import { Tabs } from "./tabs.js";
import { Track } from "./track.js";

/** @typedef {import("./flame_panel.js").Link} PageLink */

class Page {
	/**
	 * @param {import("./model.js").Model} model
	 * @param {Track[]} tracks
	 */
	constructor(model, tracks) {
		/** @type {Filters} */
		this.filters = new Filters(model, tracks, () => this.tabs.current.refresh());
		this.flame = new FlamePanel(this.filters,
			label => [...this.callsLinks(label), ...this.codeLinks(label)]);
		/** @type {FunctionsPanel | null} */
		this.madeFunctions = null;
		this.reports = model.tabs.map(tab => new ReportPanel(tab));
		part("functions-panel").after(...this.reports.map(report => report.element));
		/** @type {Tabs} */
		this.tabs = new Tabs([...this.liveTabs(), ...this.reports.map((report, i) => ({
			title: model.tabs[i].title,
			element: report.element,
			showsFilters: false,
			refresh: () => report.refresh(this.filters.options() !== ""),
		}))]);
		this.connect();
		this.tabs.open(part("flame-panel"));
		this.tabs.enter();
	}

	/** A diff's functions come as a finished table. */
	liveTabs() {
		return [{
			title: "Flame graph",
			element: part("flame-panel"),
			showsFilters: !this.filters.track.isDiff,
			refresh: () => this.flame.refresh(),
		}, {
			title: "Functions",
			element: part("functions-panel"),
			showsFilters: true,
			refresh: () => this.functions().refresh(),
		}].slice(0, this.filters.track.isDiff ? 1 : 2);
	}

	connect() {
		const help = byId("help", HTMLDialogElement);
		const prefersDark = matchMedia("(prefers-color-scheme: dark)");

		this.setTheme(prefersDark.matches);
		prefersDark.onchange = () => this.setTheme(prefersDark.matches);
		part("theme").onclick = () => this.setTheme(undefined);
		part("show-help").onclick = () => help.showModal();
		part("close-help").onclick = () => help.close();
		part("search").onkeydown = event => handleKey(event, { Enter: () => this.tabs.enter() });
		document.onkeydown = event => {
			const { target } = event;

			if (!help.open && !(target instanceof HTMLInputElement) &&
				!(target instanceof HTMLSelectElement))
				handleKey(event, this.keys());
		};
	}

	keys() {
		return {
			...this.tabs.keys(),
			...part("flame-panel").hidden ? {} : this.flame.keys(),
			"/": () => this.filters.searchInput.select(),
			"?": () => part("show-help").click(),
			t: () => this.setTheme(undefined),
		};
	}

	/** @param {boolean | undefined} isDark undefined for the other theme */
	setTheme(isDark) {
		document.documentElement.classList.toggle("dark", isDark);
		this.filters.timeline.draw();
		this.flame.graph.draw();
	}

	/** @returns {FunctionsPanel} */
	functions() {
		if (!this.madeFunctions || this.madeFunctions.track !== this.filters.track) {
			this.madeFunctions = new FunctionsPanel(this.filters,
				label => [this.flameLink(label), ...this.codeLinks(label)]);
		}
		return this.madeFunctions;
	}

	/**
	 * @param {number} label
	 * @returns {PageLink}
	 */
	flameLink(label) {
		const name = this.filters.track.names[label].replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
		const follow = () => {
			this.tabs.open(part("flame-panel"));
			this.flame.resetZoom();
			this.filters.searchInput.value = `/^${name}$/`;
			this.filters.search();
		};

		return { text: "Find in flame graph", key: "", follow };
	}

	/**
	 * @param {number} label
	 * @returns {PageLink[]}
	 */
	callsLinks(label) {
		const follow = () => {
			this.tabs.open(part("functions-panel"));
			this.functions().visit(label);
		};

		return this.filters.track.isDiff ? [] : [{ text: "Callers and callees", key: "f", follow }];
	}

	/**
	 * @param {number} label
	 * @returns {PageLink[]}
	 */
	codeLinks(label) {
		const { names, objects } = this.filters.track;
		const host = this.filters.track.hostOf(label);

		return this.reports.flatMap(report => {
			const section = report.findListing(names[host], objects[host]);

			return !section ? [] : [{
				text: host === label ? "Code" : "Code that it is inlined into",
				key: "c",
				follow: () => {
					report.show(section);
					this.tabs.open(report.element);
					report.content.focus();
				},
			}];
		});
	}
}

async function start() {
	const [model, reader] = await loadModel();

	document.title = model.subject ? `${model.subject} – bpfprof` : "bpfprof";
	part("subject").textContent = model.subject;
	part("subject").title = model.subject;
	part("headlines").replaceChildren(
		...model.headlines.concat(model.notes).map(line => make("div", "", line)));
	new Page(model, model.tracks.map(track => new Track(track, reader)));
	performance.mark("ready");
}

start().catch(error => {
	part("headlines").textContent = `This report cannot be shown: ${error}`;
	throw error;
}).finally(() => document.body.removeAttribute("aria-busy"));
