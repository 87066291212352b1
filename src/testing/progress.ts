/** One step of starting a local cluster. */
export interface StartProgress {
  /** Programs are installed from conda-forge, or downloaded, on the first run only. */
  readonly step: "install" | "download" | "start";
  /** A line for people, such as `Downloading kube-apiserver: 40% of 86 MB`. */
  readonly message: string;
}

/** What every part of a start needs from its caller. */
export interface Start {
  readonly signal: AbortSignal;
  readonly onProgress?: (progress: StartProgress) => void;
}
