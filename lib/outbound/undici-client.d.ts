// undici's index also loads fetch, WebSocket and a cache, which would add a third to the time to start.
declare module 'undici/lib/dispatcher/client.js' {
  export { Client as default } from 'undici';
}
