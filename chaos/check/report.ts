/** Enough to start looking. */
const EXAMPLES_SHOWN = 5;
const LABEL_WIDTH = 62;

/** The figures of a run, and the cases that broke each rule. */
export class Report {
  private readonly figures = new Map<string, string | number>();
  private readonly rules = new Map<string, Set<string>>();

  constructor(private readonly title: string) {}

  figure(label: string, value: string | number): void {
    this.figures.set(label, value);
  }

  /** The label names what must not happen. A case that two checks find counts once. */
  rule(label: string, cases: Iterable<string>): void {
    this.rules.set(label, new Set([...(this.rules.get(label) ?? []), ...cases]));
  }

  /** Takes in the figures and cases of one part of the run. */
  include(part: Report): void {
    for (const [label, value] of part.figures) this.figure(`${part.title}: ${label.trim()}`, value);
    for (const [label, cases] of part.rules)
      this.rule(
        label,
        [...cases].map((each) => `${part.title}: ${each}`),
      );
  }

  count(label: string): number {
    return this.rules.get(label)?.size ?? 0;
  }

  get broken(): string[] {
    return [...this.rules.keys()].filter((label) => this.count(label) > 0);
  }

  print(): void {
    const line = (label: string, value: string | number): string => `  ${label.padEnd(LABEL_WIDTH)} ${value}`;
    const rules = [...this.rules].flatMap(([label, cases]) => [
      line(label, cases.size === 0 ? 0 : `${cases.size}  VIOLATION`),
      ...[...cases].slice(0, EXAMPLES_SHOWN).map((example) => `      ${example}`),
    ]);
    const figures = [...this.figures].map(([label, value]) => line(label, value));
    const result = this.broken.length === 0 ? 'PASSED' : `FAILED: ${this.broken.join('; ')}`;
    console.log(['', this.title, ...figures, '', ...rules, '', result].join('\n'));
  }
}
