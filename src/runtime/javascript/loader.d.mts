// The types of a model that Tensorkiln compiled to WebAssembly.

/** Dense and row-major. */
export interface Tensor<Data> {
  data: Data;
  shape: number[];
}

/** An array alone will do where at most one extent is open. */
export type Input<Data> = Data | { data: Data; shape: readonly number[] };

export interface Port {
  readonly name: string;
  /** As NumPy names it, such as "float32". */
  readonly dtype: string;
  /** An open extent is -1. */
  readonly shape: readonly number[];
  /** The least and the most that each extent may be. */
  readonly bounds: readonly (readonly [number, number])[];
  /** real = scale * (stored - zero point), with one pair in all or one for each index of `axis`. */
  readonly quantization?: {
    readonly scales: readonly number[];
    readonly zeroPoints: readonly number[];
    readonly axis: number;
  };
}

export interface Signature {
  readonly key: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
}

export interface Model {
  readonly signatures: readonly Signature[];
  /** Those of the first signature. */
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** The code that the loader picked. */
  readonly level: "wasm32" | "wasm32+relaxed";
  /** Runs a signature, by default the first. The results are copies. */
  run<Key extends keyof Signatures = FirstSignature>(
    inputs: Signatures[Key]["inputs"],
    signature?: Key,
  ): Signatures[Key]["outputs"];
  /** Returns the model's state to its initial value. */
  reset(): void;
}

export interface Options {
  /** With false, the loader never picks relaxed SIMD. */
  relaxed?: boolean;
  /** For random ops that have no seed of their own. With 0, each load and each reset draws one. */
  seed?: number | bigint;
}

export type Source = string | URL | Response | BufferSource | WebAssembly.Module;

/** By default it loads the .wasm file beside the loader. Each model has its own state. */
export function load(source?: Source | PromiseLike<Source>, options?: Options): Promise<Model>;
