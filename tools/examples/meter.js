#!/usr/bin/env node
// Sends readings through the broker, and takes them back:  meter.js SOCKET READING...
'use strict';

const net = require('node:net');
const readline = require('node:readline');

const queue = 'readings.node';

// Calls may overlap: each reply finds its request by id.
function connect(path) {
  const socket = net.connect(path);
  const waiting = new Map();
  let lastId = 0;
  let lost = null;
  const lose = (error) => {
    lost ??= error;
    for (const {reject} of waiting.values()) reject(lost);
  };
  socket.on('error', lose).on('close', () => lose(new Error('the agent closed the connection')));
  readline.createInterface({input: socket}).on('error', lose).on('line', (line) => {
    const reply = JSON.parse(line);
    // Only the refusal of a line that is too long has no id.
    if (!reply.id) return socket.destroy(new Error(reply.error.message));
    const {kind, resolve, reject} = waiting.get(reply.id);
    waiting.delete(reply.id);
    if (reply.error) reject(new Error(`${reply.error.code}: ${reply.error.message}`));
    else resolve(reply[kind]);
  });
  const call = (kind, body) => new Promise((resolve, reject) => {
    if (lost) return reject(lost);
    waiting.set(++lastId, {kind, resolve, reject});
    socket.write(JSON.stringify({id: lastId, [kind]: body}) + '\n');
  });
  return {call, close: () => socket.end()};
}

async function main(agent, readings) {
  await agent.call('hello', {application: 'meter-node'});
  await agent.call('declare', {queues: [{name: queue}]});
  await agent.call('subscribe', {queue});

  // Pipelined, so they share a sync.
  const commits = await Promise.all(readings.map((text) => agent.call('commit', {
    writes: [{key: 'sent', add: {delta: 1}}],
    messages: [{routing_key: queue, group: 'sensor-1', body: {text}}],
  })));

  const awaited = new Set(commits.flatMap((commit) => commit.message_ids));
  while (awaited.size > 0) {
    const {deliveries = []} = await agent.call('receive', {queue, max: 100, wait: '30s'});
    for (const {receipt, message_id, body} of deliveries) {
      await agent.call('commit', {
        writes: [{key: 'received', add: {delta: 1}}, {key: 'latest', put: body}],
        acks: [receipt],
      });
      console.log('received', body.text);
      awaited.delete(message_id);
    }
  }
}

const [path, ...readings] = process.argv.slice(2);
if (readings.length === 0) {
  console.error('usage: meter.js SOCKET READING...');
  process.exit(2);
}
const agent = connect(path);
main(agent, readings).finally(agent.close).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
