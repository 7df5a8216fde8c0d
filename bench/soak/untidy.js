// Answers that docs/reference/forwarding.md says are read. Each carries `page`, which must reach the client exactly.
export function untidyAnswers(page) {
  const OK = 'HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n';
  // For an answer that is valid HTTP. After any other, it is for the proxy to close the connection.
  const LAST = `${OK}Connection: close\r\n`;
  const length = `Content-Length: ${page.length}\r\n`;
  const size = page.length.toString(16);
  const chunks = `Transfer-Encoding: chunked\r\n\r\n${size}\r\n${page}\r\n0\r\n\r\n`;
  return {
    'lines that end in LF': `${OK}${length}\r\n`.replaceAll('\r', '') + page,
    'blank lines before the status': `\r\n\r\n${OK}${length}\r\n${page}`,
    'an odd status line': `http/1.1  200OK\r\n${length}\r\n${page}`,
    'interim answers': `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n${LAST}${length}\r\n${page}`,
    'bad fields': `${OK}Bad Name\x01: 1\r\nno colon\r\nX-Odd : a\x02b\r\n folded\r\n${length}\r\n${page}`,
    'one length twice': `${OK}${length}${length}\r\n${page}`,
    'a length beside chunks': `${OK}Content-Length: 3\r\n${chunks}`,
    'padded chunks': `${OK}Transfer-Encoding: chunked\r\n\r\n${size} ;a=b\n${page}\n0\nA trailer\n\n`,
    'plain text labelled as gzip': `${LAST}Content-Encoding: gzip\r\n${length}\r\n${page}`,
    'a second answer after the first': `${OK}${length}\r\n${page}${OK}Content-Length: 5\r\n\r\nstray`,
  };
}
