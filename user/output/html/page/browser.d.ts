// What browsers have had since 2023, and TypeScript 4.8 does not yet declare.

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
	constructor(format: "deflate");
}
