/** Numbers as the text report writes them, and names made short. */

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function formatCount(count) {
	return GROUPED.format(count);
}

/** @param {number} count */
export function formatSamples(count) {
	return `${formatCount(count)} sample${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} amount
 * @param {number} whole
 */
export function percentOf(amount, whole) {
	return whole ? 100 * amount / whole : 0;
}

/** @param {number} percent */
export function formatPercent(percent) {
	return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} ns */
export function formatDuration(ns) {
	const ms = ns / 1e6;

	if (ms >= 999.5)
		return `${(ms / 1000).toFixed(ms < 10000 ? 2 : 1)} s`;
	return `${ms.toFixed(ns && ms < 10 ? 2 : 0)} ms`;
}

/**
 * @param {number} before
 * @param {number} after
 * @param {string} unit
 */
export function formatChange(before, after, unit) {
	const percent = percentOf(after - before, before);
	let change = `${percent >= 0 ? "+" : ""}${percent.toFixed(1)}%`;

	if (!before !== !after)
		change = after ? "new" : "gone";
	return `${before.toFixed(2)} → ${after.toFixed(2)} ${unit}, ${change}`;
}

/** @param {string} name */
export function withoutTemplateArguments(name) {
	let depth = 0;
	let result = "";

	// Rust's "<T as Trait>::f" opens with its most telling part, and operators pair with nothing.
	for (const token of name.match(/operator[<>=-]+|->|\w+|[^]/g) || []) {
		if (token === ">" && depth)
			depth--;
		if (!depth)
			result += token;
		if (token === "<" && result !== "<" && !depth++)
			result += "…";
	}
	return depth ? name : result;
}

/**
 * Ever shorter forms of a function's name, starting with all of it.
 * @param {string} name
 */
export function shorterNames(name) {
	const plain = withoutTemplateArguments(name).replace(/^\[.*(\+0x[0-9a-f]+)\]$/, "$1");
	const scopes = plain.split("::");

	return [...new Set([name, plain, scopes.slice(-2).join("::"), scopes[scopes.length - 1]])];
}
