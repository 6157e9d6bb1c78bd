// One site of a token service: it issues and validates JWTs and sessions, all by its own wall clock.
import { createHmac, randomUUID } from 'node:crypto';
import express from 'express';
import { jwtVerify, SignJWT } from 'jose';

const { port, lifetime, leeway, password } = JSON.parse(process.argv[2]);
const key = new TextEncoder().encode('the key that every site shares, and skewwatch never sees');
const signed = (deadline) => `${deadline}.${createHmac('sha256', key).update(`${deadline}`).digest('hex')}`;

const app = express().use(express.urlencoded());

app.post('/oauth/token', async (request, response) => {
  const known = request.headers.authorization === `Basic ${btoa(`skewwatch:${password}`)}`;
  if (!known || request.body?.grant_type !== 'client_credentials') return response.sendStatus(401);
  const jwt = new SignJWT().setProtectedHeader({ alg: 'HS256' }).setIssuedAt().setNotBefore('0s');
  response.json({ access_token: await jwt.setExpirationTime(`${lifetime}s`).sign(key) });
});

app.get('/whoami', async (request, response) => {
  try {
    await jwtVerify(request.headers.authorization?.slice('Bearer '.length), key, { clockTolerance: leeway });
    response.sendStatus(200);
  } catch (error) {
    response.status(401).json({ error: error.code });
  }
});

app.post('/login', (request, response) => {
  if (request.body?.user !== 'skewwatch' || request.body.password !== password) return response.sendStatus(401);
  response.cookie('sid', signed(Date.now() + lifetime * 1000), { maxAge: lifetime * 1000 }).redirect('/');
});

app.get('/session', (request, response) => {
  const session = request.headers.cookie?.slice('sid='.length) ?? '';
  const deadline = Number.parseInt(session, 10);
  if (session === signed(deadline) && Date.now() < deadline) response.sendStatus(204);
  else response.redirect('/login');
});

// As servlet containers do: the server keeps the deadline, and each use moves it with no new cookie.
const lastUsed = new Map();

app.post('/idle/login', (_, response) => {
  const id = randomUUID();
  lastUsed.set(id, Date.now());
  response.cookie('sid', id, { maxAge: lifetime * 1000 }).redirect('/');
});

app.get('/idle/session', (request, response) => {
  const id = request.headers.cookie?.slice('sid='.length);
  if (!(Date.now() - lastUsed.get(id) < lifetime * 1000)) return response.redirect('/login');
  lastUsed.set(id, Date.now());
  response.sendStatus(204);
});

app.listen(port, '127.0.0.1');
