import t from 'tap';
import { HeaderList } from '#lib/http/headers.js';
import { freshnessSeconds, retryAfterSeconds } from '#lib/http/freshness.js';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const IN_AN_HOUR = 'Tue, 01 Jan 2030 01:00:00 GMT';
const fields = (object) => new HeaderList(Object.entries(object).flat());

t.test('freshness', async (t) => {
  for (const [given, seconds] of [
    [{}, undefined],
    [{ 'Cache-Control': 'public' }, undefined],
    [{ 'Cache-Control': 'Public, Max-Age=600' }, 600],
    [{ 'Cache-Control': 'max-age="600"', Age: '100' }, 500],
    [{ 'Cache-Control': 'max-age=600', Age: '900' }, 0],
    [{ 'Cache-Control': 'max-age=600, s-maxage=30' }, 30],
    [{ 'Cache-Control': 'max-age=soon' }, 0],
    [{ 'Cache-Control': 'no-store, max-age=600' }, 0],
    [{ 'Cache-Control': 'max-age=5', Expires: IN_AN_HOUR }, 5],
    [{ Expires: IN_AN_HOUR }, 3600],
    [{ Expires: IN_AN_HOUR, Date: 'Tue, 01 Jan 2030 00:50:00 GMT' }, 600],
    [{ Expires: '2099' }, 0],
    [{ Expires: IN_AN_HOUR.replace('GMT', 'UTC') }, 0],
    [{ Expires: 'Tuesday, 01-Jan-30 01:00:00 GMT' }, 3600],
    [{ Expires: 'Tue Jan  1 01:00:00 2030' }, 3600],
    [{ 'Cache-Control': 'x="a, max-age=5", max-age=600', Age: '100, 900' }, 500],
  ]) {
    t.equal(freshnessSeconds(fields(given), NOW), seconds, JSON.stringify(given));
  }
});

t.test('Retry-After', async (t) => {
  for (const [value, seconds] of [
    ['120', 120],
    ['0', 0],
    [IN_AN_HOUR, 3600],
    ['Tue Jan  1 00:01:00 2030', 60],
    ['Mon, 01 Jan 2001 00:00:00 GMT', 0],
    ['-5', undefined],
    ['in 5', undefined],
  ]) {
    t.equal(retryAfterSeconds(fields({ 'Retry-After': value }), NOW), seconds, value);
  }
});
