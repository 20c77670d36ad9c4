import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { composeMail } from '../../src/billing/mails/compose.js';
import { configFaults } from '../../src/platform/config/check-config.js';
import { failedInvoice, order } from './sample-mail-facts.js';

const FOLDER = 'src/platform/language';
const receipt = (locale, options) => composeMail('receipt', { order: order({ locale, currency: 'eur' }) }, options);

test('each message file has every message, with the same placeholders', () => {
  const shape = (file) =>
    Object.entries<string>(JSON.parse(readFileSync(`${FOLDER}/${file}`, 'utf8'))).map(([key, text]) => [
      key,
      text.match(/\{\w+\}/g)?.sort(),
    ]);
  const files = readdirSync(FOLDER).filter((name) => name.endsWith('.json'));
  expect(files).toHaveLength(6);
  for (const file of files) expect(shape(file), file).toEqual(shape('en.json'));
});

test("a fixed tag sets amounts and dates alone, and no setting leaves the buyer's language unused", async () => {
  const { subject, text } = await receipt('fr', { locale: 'de-DE' });
  expect([subject, text]).toEqual(['Your receipt', expect.stringContaining('Total paid: 74,30\u00a0€')]);
  expect((await receipt('fr', {})).text).toContain('Total paid: €74.30');
});

test.each([
  ['de', 'Bezahlter Betrag: 74,30\u00a0€', '4. März 2026'],
  ['fr-CA', 'Total payé\u00a0: 74,30\u00a0€', '4 mars 2026'],
  ['es-419', 'Total pagado: ', '4 de marzo de 2026'],
  ['pt_br', 'Total pago: €\u00a074,30', '4 de março de 2026'],
  ['ja', 'お支払い合計：€74.30', '2026年3月4日'],
  ['it', 'Total paid: 74,30\u00a0€', '4 marzo 2026'],
  ['not a language', 'Total paid: €74.30', 'March 4, 2026'],
  [null, 'Total paid: €74.30', 'March 4, 2026'],
])("with 'auto', a buyer with %s reads %s", async (locale, total, date) => {
  const { text, html } = await receipt(locale, { locale: 'auto' });
  expect(text).toContain(total);
  expect(html).toContain(date);
  expect(html.includes('<html lang="en')).toBe(total.startsWith('Total paid'));
});

test("a function chooses for the account, and Stripe's language stands where it gives none", async () => {
  const locale = async ({ email }) => (email === 'buyer@example.com' ? 'es' : undefined);
  expect((await composeMail('invoice-failed', failedInvoice(null, null), { locale })).subject).toMatch(/^El pago/);
  expect((await receipt('de', { locale: () => undefined })).subject).toBe('Ihr Zahlungsbeleg');
});

test('a shop rewords a language or adds one, and a template is told which it is', async () => {
  const messages = { pt: { 'receipt.heading': 'Comprovante' }, it: { 'receipt.subjectNoShop': 'La tua ricevuta' } };
  const options = { locale: 'auto', messages };
  expect((await receipt('pt-BR', options)).text).toMatch(/^Comprovante\n[\s\S]*Total pago/);
  expect(await receipt('it-IT', options)).toMatchObject({
    subject: 'La tua ricevuta',
    text: expect.stringContaining('Total paid'),
  });
  const templates = { receipt: (_facts, _standard, language) => ({ subject: language }) };
  expect((await receipt('pt-BR', { ...options, templates })).subject).toBe('pt-BR');
});

test("a buyer's name is never read as a placeholder", async () => {
  const { text } = await composeMail('receipt', { order: order({ name: '{name} $& {amount}' }) }, {});
  expect(text).toContain('Hello {name} $& {amount},');
});

test.each([
  [{ de: { 'receipt.title': 'x' } }, 'config.mail.messages.de.receipt.title: is not a message'],
  [{ de: { greeting: 'Hallo {user}' } }, 'has no value for {user}'],
  [{ de: { greeting: 5 } }, 'must be text'],
  [{ 'de DE': {} }, 'must be keyed by language tags'],
])('the messages %j are refused', (messages, fault) => {
  expect(configFaults({ catalog: {}, mail: { locale: 'auto', messages } }, false).join()).toContain(fault);
});
