/** The API's replies, as far as the console reads them. Times are milliseconds since 1970 unless they are strings. */

export interface Session {
  /** The tenant, or none for the admin and under `weir run`. */
  tenant: string | null;
  /** For the admin, every tenant. */
  tenants: string[] | null;
  can_change: boolean;
  is_server: boolean;
}

export interface JobStatus {
  name: string;
  phase: "starting" | "running" | "failing" | "stopped";
  error: string | null;
  troubles: string[];
  versions: { number: number }[];
  parallelism: number | null;
  records_read: number;
  rows_written: number;
  dead_letters: number;
  watermark: string | null;
  checkpoint: number | null;
}

export interface Usage {
  keys: number;
  entries: number;
  live_bytes: number;
  expired_bytes: number;
  disk_bytes: number;
  is_estimate: boolean;
}

export interface StateAccount extends Usage {
  name: string;
  type: string;
  largest: { key: string; window?: number; entries: number; bytes: number }[];
}

export interface Sample {
  checkpoint: number;
  time: number;
  delta_bytes: number;
  full_bytes: number;
  took_micros: number;
  pause_micros: number;
  operators: Record<string, { states: Partial<Record<string, Usage>> } | undefined>;
}

export interface Ledger {
  history: Sample[];
  operators: Record<
    string,
    { states: StateAccount[]; traffic: { keyed_records: number; hottest: { key: string; records: number }[] } }
  >;
  splits: { input: string; split: string; watermark: number | null; is_active: boolean }[];
}

export interface Flow {
  records_in: number;
  rows_out: number;
  busy_seconds: number;
  blocked_seconds: number;
}

export interface Readings {
  inputs: Record<string, { records: number } | undefined>;
  inputs_blocked_seconds: number;
  operators: Record<string, { watermark: number | null; tasks: Flow[] } | undefined>;
}

export interface GraphNode {
  kind: "input" | "operator" | "output";
  name: string;
  from: [number, string][];
}

export interface Activity {
  time: number;
  graph: GraphNode[];
  readings: Readings | null;
  ledger: Ledger;
}

export interface Listing {
  checkpoints: { id: number }[];
  damage: string[];
  stored_bytes: number;
  holders: { operator: string; state: string | null; last_bytes: number; earlier_bytes: number }[];
}

export interface Diagnosis {
  too_little_history: boolean;
  summary: string;
  findings: {
    kind: string;
    operator: string;
    state: string | null;
    summary: string;
    forecast: { summary: string } | null;
    fix: string;
  }[];
}

export interface KeyState {
  states: { operator: string; state: string; task: number; window?: number; value: unknown; is_cut: boolean }[];
  timers: { operator: string; domain: string; time: number; window?: number }[];
  is_cut: boolean;
}

export interface DeadLetter {
  file?: string | null;
  line?: number | null;
  topic?: string;
  partition?: number;
  offset?: number;
  operator: string | null;
  field: string | null;
  error: string;
  record?: string;
  record_base64?: string;
}

export interface LogLine {
  time: string;
  level: string;
  operator: string | null;
  message: string;
}

export interface Deployment {
  job: string;
  components: Partial<Record<string, string>>;
}

export interface Deployed {
  checked_values: number;
  rehearsal?: {
    records: number;
    outputs: Record<string, { old_rows: number; new_rows: number; differences: string[] }>;
    old_error: string | null;
    new_error: string | null;
  };
}

/** A part of the console. It is refreshed when it is shown, and every few seconds after that. */
export interface Page {
  element: HTMLElement;
  refresh: () => Promise<void>;
}

declare global {
  interface JSON {
    rawJSON?: (text: string) => unknown;
  }
}
