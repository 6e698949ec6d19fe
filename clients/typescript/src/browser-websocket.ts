// Node 20 has no WebSocket, so there package.json puts `ws` in the place of this file.
export const { WebSocket } = globalThis;
