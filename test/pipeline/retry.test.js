import t from 'tap';
import { startPipeline } from '../support/pipeline.js';

t.test('a part is fetched whole for every type whose head is read but XML, and for no other', async (t) => {
  const proxy = await startPipeline(t, { use: ['ai-train'] });
  const body = '<!doctype html><html><head><meta name="robots" content="noai"></head><body>';
  for (const [type, isRead, partStatus = 403] of [
    ['text/html', true],
    ['*/*', true],
    ['application/xml', true, 206],
    ['unknown/unknown', true],
    ['video/mp4', false],
    ['application/rss+xml', false],
  ]) {
    const headers = { 'content-type': type };
    const page = (request) =>
      request.headers.range ? { status: 206, headers, body: 'x' } : { headers, body };
    const { url } = proxy.site({ '/part': page, '/whole': page });
    const part = await proxy.get(`${url}/part`, { headers: { range: 'bytes=-1' } });
    const whole = await proxy.get(`${url}/whole`);
    t.same([part.status, whole.status], isRead ? [partStatus, 403] : [206, 200], type);
  }
});
