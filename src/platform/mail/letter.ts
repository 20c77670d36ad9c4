import escapeHtml from 'escape-html';
import type { BrandLook } from '../config/brand.js';
import type { Words } from '../language/words.js';

/** A label with an amount or another value. The value is empty for a line that has no price of its own. */
export interface Row {
  label: string;
  value: string;
}

/** What a mail says, in plain text. Its text and HTML forms are both made from this, so they cannot disagree. */
export interface Letter {
  subject: string;
  heading: string;
  /** Paragraphs, with a blank line between them. */
  intro: string;
  action?: { label: string; url: string };
  /** What adds up to the total. */
  rows: Row[];
  total: Row;
  /** Dates, references and amounts that are no part of the sum. */
  details: Row[];
  /** A last line, which may be a link. */
  closing?: { label: string; url?: string };
}

/** "Label: value" lines, not columns: most mail programs show plain text in a proportional font. */
export function letterText(letter: Letter, look: BrandLook, words: Words): string {
  const lines = (rows: Row[]): string => rows.map((row) => rowText(row, words)).join('\n');
  const link = ({ label, url }: { label: string; url?: string }): string =>
    url ? `${words.say('format.row', { label, value: '' }).trim()}\n${url}` : label;
  const blocks = [
    letter.heading,
    letter.intro,
    letter.action && link(letter.action),
    lines([...letter.rows, letter.total]),
    lines(letter.details),
    letter.closing && link(letter.closing),
    look.support && words.say('contact', { address: look.support.address }),
    look.name,
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function rowText({ label, value }: Row, words: Words): string {
  return value ? words.say('format.row', { label, value }) : label;
}

// Tables and inline styles, because many mail programs drop style sheets and know no newer layout.
const FONT = "font:16px/1.5 -apple-system,'Segoe UI',Roboto,Helvetica,Arial,sans-serif;color:#111827";
const MUTED = 'font-size:14px;color:#4b5563';
const LINK_STYLE = ' style="color:#4b5563"';
const WRAP = 'word-break:break-word';
const TABLE = 'width="100%" cellpadding="0" cellspacing="0"';

export function letterHtml(letter: Letter, look: BrandLook, words: Words): string {
  const body = [
    `<h1 style="margin:0 0 16px;font-size:22px;line-height:1.3">${escapeHtml(letter.heading)}</h1>`,
    paragraphs(letter.intro),
    letter.action ? button(letter.action, look) : '',
    `<table ${TABLE} style="margin:24px 0 16px">`,
    ...letter.rows.map((row) => tableRow(row, 'padding:8px 0;border-top:1px solid #e5e7eb')),
    tableRow(letter.total, 'padding:12px 0 0;border-top:2px solid #111827;font-weight:700'),
    '</table>',
    ...letter.details.map((row) => `<div style="${MUTED}">${escapeHtml(rowText(row, words))}</div>`),
    letter.closing ? footnote(closingHtml(letter.closing)) : '',
    look.support ? footnote(contactHtml(look.support, words, LINK_STYLE)) : '',
  ];
  return frame(letter.subject, body.join('\n'), look, words);
}

/** The HTML form of a body that a template gave as text only. */
export function textAsHtml(subject: string, text: string, look: BrandLook, words: Words): string {
  return frame(subject, paragraphs(text), look, words);
}

function frame(title: string, body: string, look: BrandLook, { language }: Words): string {
  return `<!doctype html>
<html lang="${escapeHtml(language)}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>${escapeHtml(title)}</title>
</head>
<body style="margin:0;background:#f3f4f6">
<table role="presentation" ${TABLE}><tr><td align="center" style="padding:24px 12px">
<table role="presentation" ${TABLE} style="max-width:560px;background:#ffffff;border-top:4px solid ${look.color}">
<tr><td align="left" style="padding:28px 24px;${FONT};${WRAP}">
${masthead(look)}
${body}
</td></tr></table>
</td></tr></table>
</body>
</html>
`;
}

function masthead({ name, logoUrl }: BrandLook): string {
  const text = escapeHtml(name ?? '');
  const mark = logoUrl ? `<img src="${escapeHtml(logoUrl)}" alt="${text}" height="40" style="border:0">` : text;
  return mark && `<div style="margin-bottom:20px;font-weight:700;color:#4b5563">${mark}</div>`;
}

function paragraphs(text: string): string {
  return text
    .trim()
    .split(/(?:\r?\n){2,}/)
    .map((paragraph) => `<p style="margin:0 0 12px">${escapeHtml(paragraph).replace(/\r?\n/g, '<br>')}</p>`)
    .join('\n');
}

function button({ label, url }: NonNullable<Letter['action']>, { color, textOnColor }: BrandLook): string {
  const shape = 'display:inline-block;padding:12px 24px;border-radius:6px;font-weight:700;text-decoration:none';
  const style = `${shape};background:${color};color:${textOnColor}`;
  return `<p style="margin:20px 0"><a href="${escapeHtml(url)}" style="${style}">${escapeHtml(label)}</a></p>`;
}

function tableRow({ label, value }: Row, style: string): string {
  return `<tr valign="top"><td style="${style}">${escapeHtml(label)}</td>
<td align="right" style="${style};padding-left:16px;white-space:nowrap">${escapeHtml(value)}</td></tr>`;
}

function footnote(html: string): string {
  return `<p style="margin:20px 0 0;${MUTED}">${html}</p>`;
}

function closingHtml({ label, url }: NonNullable<Letter['closing']>): string {
  return url ? `<a href="${escapeHtml(url)}"${LINK_STYLE}>${escapeHtml(label)}</a>` : escapeHtml(label);
}

/** "Questions? Write to…", with the address as a link. */
export function contactHtml(
  { address, url }: NonNullable<BrandLook['support']>,
  words: Words,
  attributes = '',
): string {
  const link = `<a href="${escapeHtml(url)}"${attributes}>${escapeHtml(address)}</a>`;
  return words.say('contact').split('{address}').map(escapeHtml).join(link);
}
