/** The choices of the thread filter: each thread, and each name that several threads share. */

/** @typedef {import("./track.js").Track} Track */

/**
 * @typedef {object} ThreadChoice
 * @property {string} text
 * @property {string} option that selects the same samples on the command line
 * @property {number[]} rows of the model's threads; a renamed thread has one for each name
 */

/**
 * @param {number[]} rows
 * @param {(row: number) => string | number | undefined} keyOf undefined to leave a row out
 */
function groupRows(rows, keyOf) {
	/** @type {Map<unknown, number[]>} */
	const groups = new Map();

	for (const row of rows) {
		const group = groups.get(keyOf(row));

		if (group)
			group.push(row);
		else if (keyOf(row) !== undefined)
			groups.set(keyOf(row), [row]);
	}
	return [...groups.values()];
}

/** @param {string} word */
function shellQuote(word) {
	return /^[\w./:+-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/**
 * Names first, then threads, each with the most samples first.
 * @param {import("./model.js").Model["threads"]} threads
 * @param {Track[]} tracks
 * @returns {ThreadChoice[]}
 */
export function listThreadChoices(threads, tracks) {
	const samples = new Float64Array(threads.length);

	for (const { sides: [side] } of threads.length ? tracks : [])
		side.threads.forEach((thread, i) => { samples[thread] += side.samples[i]; });

	const rows = [...samples.keys()].filter(row => samples[row])
		.sort((a, b) => samples[b] - samples[a]);
	const nameOf = (/** @type {number} */ row) => threads[row].comm || "[unknown]";
	const names = groupRows(rows, row => threads[row].comm)
		.filter(group => group.length > 1 || threads[group[0]].tid === undefined)
		.map(group => ({
			text: nameOf(group[0]) + (group.length > 1 ? ` (${group.length} threads)` : ""),
			option: `--comm ${shellQuote(threads[group[0]].comm)}`,
			rows: group,
		}));

	return names.concat(groupRows(rows, row => threads[row].tid).map(group => ({
		text: `${nameOf(group[0])} ${threads[group[0]].tid}`,
		option: `--tid ${threads[group[0]].tid}`,
		rows: group,
	})));
}
