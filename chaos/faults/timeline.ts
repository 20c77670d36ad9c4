/** What a fault takes away, by the names of the processes that it strikes. */
export interface Harm {
  /** Killed when the fault begins. */
  dead?: string[];
  frozen?: string[];
  withoutDatabase?: string[];
}

export interface Episode extends Harm {
  name: string;
  from: number;
  /** Infinity while it lasts. */
  to: number;
}

/** When each fault was in force. The checker judges refusals and repeated mails against it. */
export class Timeline {
  readonly episodes: Episode[] = [];
  /** The resets that Temporal accepted. */
  resets = 0;

  async during(name: string, harm: Harm, fault: () => Promise<unknown>): Promise<void> {
    const episode = { name, ...harm, from: Date.now(), to: Number.POSITIVE_INFINITY };
    this.episodes.push(episode);
    await fault();
    episode.to = Date.now();
  }

  forgotKeys(from: number, to: number): boolean {
    return this.between(from, to).some(({ name }) => name.includes('forgotten'));
  }

  between(from: number, to: number): Episode[] {
    return this.episodes.filter((episode) => episode.from <= to && episode.to >= from);
  }
}
