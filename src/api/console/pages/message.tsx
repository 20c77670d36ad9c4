import type { Visit } from '../visit.js';
import { render } from './layout.js';

export function messagePage(visit: Visit | undefined, title: string, message: string): string {
  return render(
    visit,
    { title },
    <section class="card narrow">
      <h1>{title}</h1>
      <p role="alert">{message}</p>
    </section>,
  );
}
