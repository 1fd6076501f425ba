// Checks what callers give, and turns it into what libphase takes.
'use strict';

const { inspect } = require('node:util');
const addon = require('./addon.js');

const DEEPEST = 500;
const DURATIONS = new Set(addon.durations());
const utf8 = new TextDecoder('utf-8', { fatal: true });

function refuse(what, expected, value) {
  throw new TypeError(`${what} must be ${expected}, not ${inspect(value, { depth: 0 })}`);
}

function text(value, what) {
  if (typeof value !== 'string' || value.includes('\0')) refuse(what, 'a string with no NUL', value);
  return value;
}

function nanoseconds(duration, what) {
  if (Number.isFinite(duration) && duration >= 0) return Math.ceil(duration * 1e6);
  return addon.parseDuration(duration) ??
    refuse(what, "a number of milliseconds, or a duration such as '90s'", duration);
}

/** A job is given as itself, by its id or by its name. */
function reference(job) {
  const id = job?.id ?? job;
  return Number.isSafeInteger(id) ? String(id) : text(id, "a job's name");
}

function optionValue(name, value) {
  if (typeof value === 'number' && DURATIONS.has(name)) {
    return `${Math.ceil(nanoseconds(value, name) / 1e6)}ms`;
  }
  if (value instanceof Date) return value.toISOString();
  if (name === 'after' || name === 'after-any') return reference(value);
  return Number.isFinite(value) ? String(value) : text(value, `the option ${name}`);
}

function optionValues(name, given) {
  if (Array.isArray(given)) return given;
  if (name !== 'env' || typeof given !== 'object' || given === null) return [given];
  return Object.entries(given).filter(([, value]) => value !== undefined)
    .map(([variable, value]) => `${variable}=${optionValue(name, value)}`);
}

/** From `{ onFailure: 'x', replace: true }` to `['on-failure=x', 'replace']`. */
function optionWords(options) {
  if (options === undefined) return undefined;
  if (typeof options !== 'object' || options === null) refuse('options', 'an object', options);
  const words = [];
  for (const [key, given] of Object.entries(options)) {
    const name = key === 'delay' ? 'in' : key.replace(/[A-Z]/g, (c) => `-${c.toLowerCase()}`);
    for (const value of optionValues(name, given)) {
      if (value === true) words.push(name);
      else if (value !== false && value !== undefined) {
        words.push(`${name}=${optionValue(name, value)}`);
      }
    }
  }
  return words;
}

/** The first part that JSON would drop or change, and the path to it. */
function findFault(value, depth) {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return null;
  if (typeof value !== 'object') return Number.isFinite(value) ? null : { value, path: '' };
  if (depth === DEEPEST) throw new TypeError(`data is circular, or over ${DEEPEST} levels deep`);

  const isArray = Array.isArray(value);
  const prototype = Object.getPrototypeOf(value);
  // A plain object may come from another context, as under Jest.
  const isPlain = prototype === Object.prototype || !prototype || !Object.getPrototypeOf(prototype);
  if (!isArray && !isPlain) return { value, path: '' };
  for (const key of isArray ? value.keys() : Object.keys(value)) {
    const fault = findFault(value[key], depth + 1);
    if (fault) return { value: fault.value, path: (isArray ? `[${key}]` : `.${key}`) + fault.path };
  }
  return null;
}

function encode(value, what, index) {
  const fault = findFault(value, 0);
  if (fault) refuse(what + (index === undefined ? '' : `[${index}]`) + fault.path, 'JSON', fault.value);
  return JSON.stringify(value);
}

/** The addon gives ASCII as a string, and other bytes as a Buffer. */
function decode(bytes) {
  return JSON.parse(typeof bytes === 'string' ? bytes : utf8.decode(bytes));
}

function decodeOrText(bytes) {
  try {
    return decode(bytes);
  } catch {
    return bytes.toString();
  }
}

module.exports = { decode, decodeOrText, encode, nanoseconds, optionWords, reference, refuse, text };
