import type { Suite } from '../support/suite.js';
import { access } from './access.js';
import { charges } from './charges.js';

import { coldStart } from './cold-start.js';
import { supportConsole } from './console.js';
import { credits } from './credits.js';
import { headline, lifted } from './headline.js';
import { library } from './library.js';
import { limits } from './limits.js';
import { memory } from './memory.js';
import { neighbours } from './neighbours.js';
import { profile } from './profile.js';
import { release } from './release.js';
import { replies } from './replies.js';
import { operators, reconcile } from './scripts.js';
import { selling } from './selling.js';
import { distances, hooks, lines, processes } from './set-ups.js';
import { startup } from './startup.js';
import { stored } from './stored.js';
import { stuck } from './stuck.js';
import { burst, subscriptions } from './subscriptions.js';
import { success } from './success.js';
import { tracing } from './tracing.js';
import { wide } from './wide.js';

export const SUITES: Record<string, Suite> = {
  ...{ headline, limits, lifted, release, replies, stored, memory, distances, processes },
  ...{ charges, subscriptions, burst, hooks, lines, access, selling, credits, wide, success, library, startup },
  ...{ stuck, neighbours, reconcile, operators, console: supportConsole, profile },
  ...{ 'cold-start': coldStart, tracing },
};
