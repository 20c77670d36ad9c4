import { styleText } from 'node:util';
import type { Logger } from '../../platform/telemetry/log.js';

export type Print = (line: string) => void;
type Fields = Record<string, unknown>;
type Style = Parameters<typeof styleText>[0];

const STYLES: Record<string, Style> = { new: 'cyan', done: 'green', warning: 'yellow', alert: 'red' };
const LABEL_WIDTH = 'duplicate'.length;
const TYPE_WIDTH = 'customer.subscription.updated'.length;

/** The engine's log for a person: a line for each event as it is received, covered or done, and one for each fault. */
export class Feed implements Logger {
  /** Also gets the lines that say what an event did. */
  follower: Print | undefined;
  private readonly unfinishedTypes = new Map<unknown, unknown>();

  /** The app's last answer to each forwarded event that it has yet to accept. */
  private readonly refused = new Map<string, number>();

  constructor(private readonly print: Print) {}

  /** Why forwarded events are not getting through, if they are not. */
  get refusal(): string | undefined {
    const [status] = this.refused.values();
    return status === undefined ? undefined : explainRefusal(status);
  }

  /** The app has answered an event. A refused one is sent again each second, which is shown only if the answer changes. */
  forwarded({ id, type }: { id: string; type: string }, status: number): void {
    if (status >= 200 && status < 300) {
      this.refused.delete(id);
      this.unfinishedTypes.set(id, type);
      this.show(`app ${status}`, describeEvent(type, id));
    } else if (this.refused.get(id) !== status) {
      this.refused.set(id, status);
      this.show('warning', describeEvent(type, id), explainRefusal(status));
    }
  }

  debug({ eventId, eventType, outcome, coveredBy }: Fields, message: string): void {
    if (message === 'event received') {
      if (outcome === 'new') this.unfinishedTypes.set(eventId, eventType);
      this.show(String(outcome), describeEvent(eventType, eventId));
    } else if (message === 'event covered') {
      this.unfinishedTypes.delete(eventId);
      this.show('covered', describeEvent(eventType, eventId), `by ${coveredBy}`);
    }
  }

  info({ eventId, outcome }: Fields, message: string): void {
    if (message !== 'event done') return;
    const line = this.show('done', describeEvent(this.unfinishedTypes.get(eventId), eventId), outcome);
    this.unfinishedTypes.delete(eventId);
    this.follower?.(line);
  }

  warn({ eventId, step, cause, remedy, from, stack }: Fields, message: string): void {
    // Temporal repeats each failed step, which has a line of its own.
    if (from === 'temporal' && eventId) return;
    this.show(
      'warning',
      [step, message, eventId].filter(Boolean).join(' '),
      [cause ?? remedy, stack].filter(Boolean).join('\n'),
    );
  }

  error({ cause }: Fields, message: string): void {
    const line = this.show('alert', message, cause);
    this.follower?.(line);
  }

  private show(label: string, text: string, detail?: unknown): string {
    const style = STYLES[label];
    const start = label.padEnd(LABEL_WIDTH);
    const head = style ? `${styleText(style, start)} ${text}` : styleText('dim', `${start} ${text}`);
    const indent = ' '.repeat(LABEL_WIDTH + 3);
    const line = detail
      ? `  ${head}\n${indent}${styleText(style ?? 'dim', `${detail}`.replaceAll('\n', `\n${indent}  `))}`
      : `  ${head}`;
    this.print(line);
    return line;
  }
}

function explainRefusal(status: number): string {
  if (status === 0) return 'The app does not answer at --forward-to. Start it.';
  const remedy =
    status === 400 || status >= 500
      ? "Check its log, and that it has dev's variables."
      : 'Check the path, and that no login or redirect comes before it.';
  return `The app answers ${status} at --forward-to. ${remedy}`;
}

/** Work that paidonce set itself, such as a charge, arrives as no event and has only an id. */
function describeEvent(type: unknown, id: unknown): string {
  return type ? `${String(type).padEnd(TYPE_WIDTH)} ${id}` : String(id);
}
