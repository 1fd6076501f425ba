// Prints its port, and echoes one TCP connection.
const server = require('net').createServer({ noDelay: true }, (socket) => {
  server.close();
  socket.pipe(socket);
});
server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));
