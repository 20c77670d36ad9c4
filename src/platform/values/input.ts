import { z } from 'zod';
import { PaidonceError } from '../errors.js';

export const plainText = (max: number): z.ZodString =>
  z
    .string('must be text')
    .trim()
    .min(1, 'must not be empty')
    .max(max, `must be at most ${max} characters`)
    .refine((value) => value.isWellFormed() && !/\p{Cc}/u.test(value), 'must hold no control characters');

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

const anyName = plainText(500);
export const checkText = (input: unknown, field: string): string => checkInput(anyName, input, field);

export function checkInput<Output>(schema: z.ZodType<Output>, input: unknown, inputName: string): Output {
  const { data, error } = schema.safeParse(input);
  const [issue] = error?.issues ?? [];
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
