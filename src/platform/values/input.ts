import { z } from 'zod';
import { PaidonceError } from '../errors.js';
import { faultOfText, faultOfType } from './plain-text.js';

export const plainText = (max: number): z.ZodString =>
  z
    .string({ error: ({ input }) => faultOfType(input) })
    .trim()
    .superRefine((text, context) => {
      const message = faultOfText(text, max);
      if (message) context.addIssue({ code: 'custom', message });
    });

export const mailAddress = plainText(254).regex(
  /^[^\s@<>,;]+@[^\s@<>,;.]+(\.[^\s@<>,;.]+)+$/,
  'must be one mail address',
);

export const whole = (max: number, what: string): z.ZodInt => {
  const message = `must be ${what} from 1 to ${max}`;
  return z.int(message).min(1, message).max(max, message);
};

export function invalidInput(field: string, fault: string): PaidonceError {
  return new PaidonceError('invalid_input', `${field} ${fault}.`, field);
}

export function checkInput<Output>(schema: z.ZodType<Output>, input: unknown, inputName: string): Output {
  const { data, error } = schema.safeParse(input);
  // A misspelt field is also a missing one, and its spelling is the cause.
  const issue = error?.issues.find(({ code }) => code === 'unrecognized_keys') ?? error?.issues[0];
  if (!issue) return data as Output;
  const unknown = issue.code === 'unrecognized_keys';
  const field = [...issue.path, ...(unknown ? issue.keys.slice(0, 1) : [])].join('.').slice(0, 100) || inputName;
  const message = unknown ? 'is not a known field' : issue.message.replace(/^Invalid input: /, 'is wrong: ');
  throw invalidInput(field, message);
}

/** What a parser throws, as an error about this field. */
export function parsedAs<Value>(field: string, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    throw new PaidonceError('invalid_input', `${field}: ${(error as Error).message}`, field);
  }
}
