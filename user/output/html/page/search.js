/** Which functions, and so which stacks, a query matches. */
import { withoutTemplateArguments } from "./format.js";

/** @typedef {import("./track.js").Track} Track */

/**
 * @typedef {object} Matches
 * @property {boolean[]} labels
 * @property {Uint8Array} stacks by node: whether it or any of its callers matches
 */

/**
 * Names are full of brackets and stars, so a query is plain text unless it stands between slashes.
 * Plain text skips template arguments, unless it has some: "alloc" should not find every container.
 * @param {string} query
 * @returns {(name: string) => boolean}
 * @throws {SyntaxError}
 */
function matcherFor(query) {
	if (/^\/.+\/$/.test(query)) {
		const pattern = new RegExp(query.slice(1, -1));

		return name => pattern.test(name);
	}
	const lower = query.toLowerCase();
	const holds = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
	return /[<>]/.test(query) ? holds :
		name => holds(name) && holds(withoutTemplateArguments(name));
}

/**
 * @param {Track} track
 * @param {string} query
 * @returns {Matches}
 * @throws {SyntaxError}
 */
export function findMatches(track, query) {
	const labels = track.names.map(matcherFor(query));
	const stacks = new Uint8Array(track.parents.length);

	labels[0] = false;
	for (let node = 1; node < stacks.length; node++)
		stacks[node] = stacks[track.parents[node]] || Number(labels[track.labels[node]]);
	return { labels, stacks };
}

/**
 * The sum of the periods of the stacks that match.
 * @param {Track} track
 * @param {Matches} matches
 * @param {import("./track.js").Side} side
 */
export function matchedPeriod(track, matches, side) {
	return track.sampledNodes.reduce(
		(sum, node) => sum + matches.stacks[node] * side.self.periods[node], 0);
}
