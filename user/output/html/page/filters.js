/** What the flame graph and the function table show: a track, threads, a range and a search. */
import { byId, part, showSwitch } from "./dom.js";
import { formatChange, formatDuration, formatPercent, formatSamples, percentOf } from "./format.js";
import { findMatches, matchedPeriod } from "./search.js";
import { listThreadChoices } from "./threads.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./track.js").Track} Track */

export class Filters {
	/**
	 * @param {import("./model.js").Model} model
	 * @param {Track[]} tracks
	 * @param {() => void} onChange
	 */
	constructor(model, tracks, onChange) {
		this.model = model;
		this.tracks = tracks;
		this.track = tracks[0];
		this.onChange = onChange;
		this.tickCount = model.tickCount || 1;
		/** @type {import("./track.js").Filter} */
		this.filter = { from: 0, to: this.tickCount, threads: null };
		/** @type {import("./search.js").Matches | null} */
		this.matches = null;
		this.choices = listThreadChoices(model.threads, tracks);
		this.threadInput = byId("thread", HTMLSelectElement);
		this.searchInput = byId("search", HTMLInputElement);
		this.rangeInputs = ["from", "to"].map(id => byId(id, HTMLInputElement));
		this.timeline = new Timeline(model, () => this, (from, to) => this.setRange(from, to));
		this.connect();
		this.track.weigh(this.filter);
		this.describe();
	}

	connect() {
		const { startNs, tickNs, tickCount } = this.model;

		part("tracks").hidden = this.tracks.length < 2;
		part("running").onclick = () => this.setTrack(0);
		part("waiting").onclick = () => this.setTrack(1);
		part("clear").onclick = () => this.clear();
		this.searchInput.oninput = () => this.search();

		this.threadInput.hidden = !this.choices.length;
		this.threadInput.add(new Option("All threads"));
		for (const choice of this.choices)
			this.threadInput.add(new Option(choice.text));
		this.threadInput.onchange = () => this.setThreads();

		part("range").hidden = !tickCount;
		for (const input of this.rangeInputs) {
			input.min = this.secondsAt(0);
			input.max = this.secondsAt(tickCount);
			input.step = String(tickNs / 1e9);
			input.onchange = () => {
				const [from, to] = this.rangeInputs.map(
					each => Math.round((each.valueAsNumber * 1e9 - startNs) / tickNs));

				this.setRange(from || 0, Number.isNaN(to) ? Infinity : to);
			};
		}
	}

	/** @param {number} tick */
	secondsAt(tick) {
		return String((this.model.startNs + tick * this.model.tickNs) / 1e9);
	}

	/** @returns {import("./threads.js").ThreadChoice | undefined} */
	threadChoice() {
		return this.choices[this.threadInput.selectedIndex - 1];
	}

	/** @param {number} index */
	setTrack(index) {
		this.track = this.tracks[index];
		showSwitch("running", "waiting", index > 0);
		this.track.weigh(this.filter);
		this.search();
	}

	setThreads() {
		const choice = this.threadChoice();
		const passes = this.model.threads.map(() => false);

		for (const row of choice ? choice.rows : [])
			passes[row] = true;
		this.filter.threads = choice ? passes : null;
		this.reweigh();
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	setRange(from, to) {
		this.filter.from = Math.max(0, Math.min(from, this.tickCount - 1));
		this.filter.to = Math.max(this.filter.from + 1, Math.min(to, this.tickCount));
		this.reweigh();
	}

	clear() {
		this.filter = { from: 0, to: this.tickCount, threads: null };
		this.threadInput.selectedIndex = 0;
		this.reweigh();
	}

	search() {
		const query = this.searchInput.value;
		let isBad = false;

		try {
			this.matches = query ? findMatches(this.track, query) : null;
		} catch (error) {
			if (!(error instanceof SyntaxError))
				throw error;
			this.matches = null;
			isBad = true;
		}
		this.searchInput.setAttribute("aria-invalid", String(isBad));
		this.announce();
	}

	reweigh() {
		this.track.weigh(this.filter);
		this.announce();
	}

	announce() {
		this.describe();
		this.timeline.draw();
		this.onChange();
	}

	/** The command-line options that select the same samples; empty if nothing is left out. */
	options() {
		const { from, to } = this.filter;
		const choice = this.threadChoice();
		const isPart = from > 0 || to < this.tickCount;

		return [
			choice && choice.option,
			isPart && `--time ${this.secondsAt(from)}-${this.secondsAt(to)}`,
		].filter(Boolean).join(" ");
	}

	describeMatches() {
		const { track, matches } = this;

		if (!matches)
			return this.searchInput.value ? "Not a regular expression" : "";
		const costs = track.sides.map(side => side.scale * matchedPeriod(track, matches, side));
		if (track.isDiff)
			return `Matched ${formatChange(costs[0], costs[1], track.unit)}`;
		return `Matched ${formatPercent(percentOf(costs[0], track.sides[0].total.periods[0]))}`;
	}

	describe() {
		const { samples, periods } = this.track.sides[0].total;
		const options = this.options();

		this.rangeInputs[0].value = this.secondsAt(this.filter.from);
		this.rangeInputs[1].value = this.secondsAt(this.filter.to);
		part("selected").textContent = this.track.isWaiting ?
			`${formatDuration(periods[0])} blocked` : formatSamples(samples[0]);
		part("options").textContent = options;
		part("clear").hidden = !options;
		part("matched").textContent = this.describeMatches();
	}
}
