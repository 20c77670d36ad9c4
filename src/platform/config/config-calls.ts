import { messageOf, WrappedError } from '../errors.js';
import { currentTry, untilAborted } from '../temporal/current-try.js';

/** As long as a hook gets. Without a limit, a lookup that hangs would stop its event with no cause on show. */
const ANSWER_TIMEOUT_SECONDS = 30;

/** Calls one of the config's functions. A failure names it, so that it is not taken for one of our own. */
export async function askConfig<Answer>(name: string, call: () => Answer | Promise<Answer>): Promise<Answer> {
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_resolve, reject) => {
    const giveUp = (): void => reject(new Error(`no answer in ${ANSWER_TIMEOUT_SECONDS} s`));
    timer = setTimeout(giveUp, ANSWER_TIMEOUT_SECONDS * 1000);
  });
  try {
    return await untilAborted(Promise.race([call(), silence]), currentTry()?.signal);
  } catch (error) {
    throw new WrappedError(`The config's ${name} failed: ${messageOf(error)}`, error);
  } finally {
    clearTimeout(timer);
  }
}
