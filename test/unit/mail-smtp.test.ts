import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { simpleParser } from 'mailparser';
import { SMTPServer } from 'smtp-server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createMailer, SENDS_AT_ONCE } from '../../src/platform/mail/mailer.js';
import { parseSmtpUrl } from '../../src/platform/mail/smtp-settings.js';

const FROM = 'Example Shop <shop@example.com>';
const content = { subject: 'Reçu', text: 'Total: ¥1,000\n.\nEnd', html: '<p>Total</p>' };
const mail = (changes = {}) => ({ to: 'buyer@example.org', kind: 'receipt', messageId: 'm1', content, ...changes });
const inTime = () => AbortSignal.timeout(5000);
const refusal = (reply) => Object.assign(new Error(reply.slice(4)), { responseCode: Number(reply.slice(0, 3)) });

async function setUp(options = {}, urlOf = (host) => `smtp://${host}`) {
  const received = [];
  const sockets = [];
  const server = new SMTPServer({
    authOptional: true,
    allowInsecureAuth: true,
    hideSTARTTLS: true,
    hideENHANCEDSTATUSCODES: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    logger: false,
    async onData(stream, session, done) {
      const parsed = await simpleParser(stream).catch(() => null);
      if (!parsed) return;
      received.push({ ...parsed, recipients: session.envelope.rcptTo.map(({ address }) => address) });
      (options.afterData ?? ((reply) => reply()))(done);
    },
    ...options,
  });
  server.on('error', () => {});
  server.server.on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const mailer = createMailer({ url: urlOf(`127.0.0.1:${server.server.address().port}`), from: FROM });
  onTestFinished(() => {
    mailer.close();
    server.close();
  });
  return { mailer, received, sockets };
}

describe('sending', () => {
  test('delivers the content, headers and attachments', async () => {
    const { mailer, received } = await setUp();
    const attachments = [{ filename: 'report.csv', content: 'a,b' }];
    await mailer.send(mail({ to: ' buyer@example.org ', attachments }), inTime());
    expect(received).toMatchObject([{ ...content, messageId: '<m1@example.com>', recipients: ['buyer@example.org'] }]);
    expect(received[0].headers.get('resend-idempotency-key')).toBe('m1');
    expect(received[0].headers.get('x-pm-keepid')).toBe('true');
    expect(received[0].headers.get('x-paidonce-mail')).toBe('receipt');
    expect(String(received[0].attachments[0].content)).toBe('a,b');
  });

  test('makes a stable, distinct Message-ID from any token, over one connection', async () => {
    const { mailer, received, sockets } = await setUp();
    for (const messageId of ['a b\r\n>', 'a b\r\n>', 'a:b']) await mailer.send(mail({ messageId }), inTime());
    const [first, again, other] = received.map(({ messageId }) => messageId);
    expect(first).toMatch(/^<[\w-]+@example\.com>$/);
    expect(again).toBe(first);
    expect(other).not.toBe(first);
    expect(sockets).toHaveLength(1);
  });

  test('runs sends side by side, and closes every connection', async () => {
    const replies = [];
    const { mailer, sockets } = await setUp({ afterData: (reply) => replies.push(reply) });
    const sends = Array.from({ length: SENDS_AT_ONCE }, () => mailer.send(mail(), inTime()));
    await vi.waitFor(() => expect(replies).toHaveLength(SENDS_AT_ONCE), 4000);
    mailer.close();
    for (const reply of replies) reply();
    await Promise.all(sends);
    await vi.waitFor(() => expect(sockets.every((socket) => socket.destroyed)).toBe(true));
  });

  test.each([
    ['smtps', { secure: true }],
    ['smtp', { hideSTARTTLS: false }],
  ])('logs in over %s with TLS, and cuts that connection at the deadline', async (scheme, options) => {
    const logins = [];
    const deadline = new AbortController();
    const onAuth = ({ username, password }, { secure }, done) => {
      logins.push([username, password, secure]);
      done(null, { user: username });
    };
    const { mailer, sockets } = await setUp(
      { ...options, onAuth, afterData: () => deadline.abort() },
      (host) => `${scheme}://me%40example.com:p%2Fw@${host}?tls.rejectUnauthorized=false`,
    );
    await expect(mailer.send(mail(), deadline.signal)).rejects.toMatchObject({ kind: 'transient' });
    expect(logins).toEqual([['me@example.com', 'p/w', true]]);
    await vi.waitFor(() => expect(sockets[0].destroyed).toBe(true));
  });

  test.each(["o'neil+shop@example.org", 'käufer@bücher.example'])('writes to %s', async (to) => {
    const { mailer, received } = await setUp();
    await mailer.send(mail({ to }), inTime());
    expect(received[0].recipients).toEqual([to]);
  });

  test.each([
    'a@example.org, b@example.org',
    'a@example.org b@example.org',
    'a@example.org\r\nBcc: b@example.org',
    'A <a@example.org>',
    'all:a@example.org;',
    'nobody',
    '',
  ])('refuses the recipient %j without connecting', async (to) => {
    const { mailer, sockets } = await setUp();
    await expect(mailer.send(mail({ to }), inTime())).rejects.toMatchObject({ kind: 'unknown_recipient' });
    expect(sockets).toEqual([]);
  });
});

describe('at most once', () => {
  test('a deadline that has passed sends nothing', async () => {
    const { mailer, sockets } = await setUp();
    await expect(mailer.send(mail(), AbortSignal.abort())).rejects.toMatchObject({ kind: 'transient' });
    expect(sockets).toEqual([]);
  });

  test('a server that answers after the deadline gets no mail', async () => {
    const deadline = new AbortController();
    const onRcptTo = (_address, _session, done) => {
      deadline.abort();
      done();
    };
    const { mailer, received, sockets } = await setUp({ onRcptTo });
    await expect(mailer.send(mail(), deadline.signal)).rejects.toThrow(/did not finish in time/);
    await vi.waitFor(() => expect(sockets[0].destroyed).toBe(true));
    expect(received).toEqual([]);
    expect(sockets).toHaveLength(1);
  });

  test('a mail whose reply is lost on a reused connection is not sent again', async () => {
    const afterData = (reply) => (received.length === 2 ? sockets[0].destroy() : reply());
    const { mailer, received, sockets } = await setUp({ afterData });
    await mailer.send(mail(), inTime());
    await expect(mailer.send(mail({ messageId: 'm2' }), inTime())).rejects.toMatchObject({ kind: 'transient' });
    expect(received).toHaveLength(2);
  });

  test('a connection that the server has just dropped does not fail a send', async () => {
    const { mailer, received, sockets } = await setUp();
    await mailer.send(mail(), inTime());
    sockets[0].prependOnceListener('data', () => sockets[0].destroy());
    await mailer.send(mail({ messageId: 'm2' }), inTime());
    expect(received.map(({ messageId }) => messageId)).toEqual(['<m1@example.com>', '<m2@example.com>']);
    expect(sockets).toHaveLength(2);
  });
});

describe('failures', () => {
  test.each([
    ['550 5.1.1 <buyer@privaterelay.example>: User unknown in relay recipient table', 'unknown_recipient'],
    ['550 buyer: no such user here', 'unknown_recipient'],
    ['550 5.5.0 Requested action not taken: mailbox unavailable', 'unknown_recipient'],
    ['554 5.7.1 <buyer@example.org>: Relay access denied', 'needs_person'],
    ['550 5.1.0 <shop@example.com>: Sender address rejected: User unknown', 'needs_person'],
    ['553 5.1.8 Domain not found', 'needs_person'],
    ['550 Rejected by policy', 'needs_person'],
    ['530 5.7.0 Authentication required', 'needs_person'],
    ['450 4.1.1 <buyer@example.org>: User unknown, try later', 'busy_recipient'],
    ['421 Shutting down', 'transient'],
    ['501 Invalid RCPT TO address provided', 'unknown_recipient'],
    ['501 5.5.4 Syntax error in parameters', 'unknown_recipient'],
    ['550 5.4.1 Recipient address rejected: Access denied', 'unknown_recipient'],
    ['550 5.2.1 The email account that you tried to reach is disabled', 'unknown_recipient'],
    [
      '550 5.2.1 The user you are trying to contact is receiving mail at a rate that prevents additional messages',
      'busy_recipient',
    ],
    ['552 5.2.2 The email account that you tried to reach is over quota', 'busy_recipient'],
    ['550 5.4.5 Daily user sending limit exceeded', 'transient'],
  ])('"%s" is %s', async (reply, kind) => {
    const { mailer } = await setUp({ onRcptTo: (_address, _session, done) => done(refusal(reply)) });
    const error = await mailer.send(mail(), inTime()).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'MailError', kind, message: expect.stringContaining(reply.slice(0, 3)) });
    expect(error.message).not.toMatch(/buyer|@/);
  });

  test.each([
    ['554 Transaction failed: Local address contains control or whitespace', 'unknown_recipient'],
    ['554 Transaction failed: Invalid domain name', 'unknown_recipient'],
    ['554 Message rejected: Email address is not verified', 'needs_person'],
    ['550 5.1.1 Unknown user', 'needs_person'],
  ])('"%s" after the whole mail is %s', async (reply, kind) => {
    const { mailer } = await setUp({ afterData: (done) => done(refusal(reply)) });
    await expect(mailer.send(mail(), inTime())).rejects.toMatchObject({ kind });
  });

  test('a refused sender needs a person', async () => {
    const { mailer } = await setUp({
      onMailFrom: (_address, _session, done) => done(refusal('550 5.1.1 Unknown user')),
    });
    const error = await mailer.send(mail(), inTime()).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'needs_person', message: expect.stringContaining('MAIL_FROM') });
  });

  test('a bad login needs a person, and is not repeated in the error', async () => {
    const onAuth = ({ username, password }, _session, done) => done(refusal(`535 Bad ${username}/${password}`));
    const { mailer } = await setUp({ onAuth }, (host) => `smtp://postbox:open-sesame@${host}`);
    const error = await mailer.verify().catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'needs_person', message: expect.stringContaining('password in SMTP_URL') });
    expect(inspect(error)).not.toMatch(/postbox|sesame/);
  });

  test.each([
    ['an untrusted certificate', { secure: true }],
    ['smtps:// on a plain port', {}],
  ])('%s needs a person', async (_name, options) => {
    const { mailer } = await setUp(options, (host) => `smtps://${host}`);
    await expect(mailer.verify()).rejects.toMatchObject({ kind: 'needs_person' });
  });

  test('a server that hangs up, or is down, is a passing fault', async () => {
    const server = createServer((socket) => socket.end()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const mailer = createMailer({ url: `smtp://127.0.0.1:${server.address().port}`, from: FROM });
    await expect(mailer.send(mail(), inTime())).rejects.toThrow(/dropped the connection/);
    await once(server.close(), 'close');
    await expect(mailer.verify()).rejects.toMatchObject({
      kind: 'transient',
      message: expect.stringContaining('REFUSED'),
    });
  });
});

describe('settings', () => {
  test.each(['mail.example:587', 'https://mail.example', 'smtp://me:12/sesame@mail.example', 'smtp://me:se#same@x'])(
    'the URL %s is refused without being quoted',
    (url) => {
      expect(() => createMailer({ url, from: FROM })).toThrow(/^SMTP_URL must (?!.*(same|example))/);
    },
  );

  test.each(['Shop', 'a@example.com\r\nBcc: b', 'a@example.com, b@example.com'])('the sender %j is refused', (from) => {
    expect(() => createMailer({ url: 'smtp://mail.example', from })).toThrow(/MAIL_FROM/);
  });

  test('a password goes to another machine only over TLS, unless the URL says otherwise', () => {
    expect(parseSmtpUrl('smtp://me:pw@mail.example')).toMatchObject({ requireTLS: true, port: 587 });
    expect(parseSmtpUrl('smtps://me:pw@mail.example')).toMatchObject({ secure: true, port: 465 });
    expect(parseSmtpUrl('smtp://me:pw@mail.example?ignoreTLS=true').requireTLS).toBe(false);
    expect(parseSmtpUrl('smtp://mailpit:1025').requireTLS).toBe(false);
  });
});
