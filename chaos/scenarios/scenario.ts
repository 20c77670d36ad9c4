import type { Report } from '../check/report.js';

export interface Choices {
  seed: string;
  keep: boolean;
  /** In place of the scenario's own size and rate. */
  purchases?: number;
  rate?: number;
  /** Part of the name of the only safeguards to remove. */
  only?: string;
}

export interface Scenario {
  summary: string;
  /** The run is ended and fails after this long. */
  limitMinutes: number;
  run(choices: Choices, report: Report): Promise<void>;
}

/** The value below which this share of them lie. */
export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? 0;
}

export function spread(milliseconds: number[]): string {
  const [median, p99, most] = [0.5, 0.99, 1].map((share) => percentile(milliseconds, share));
  return `median ${median}, p99 ${p99}, most ${most}`;
}

export function secondsSince(time: number): number {
  return Math.round((Date.now() - time) / 100) / 10;
}
