import { constants, sync } from "./files.js";

const promises = { constants };
for (const [name, action] of Object.entries(sync)) promises[name] = async (...args) => action(...args);

promises.open = async (path, flag) => {
  const fd = sync.open(path, flag);
  const handle = { fd };
  for (const name of ["close", "readFile", "writeFile", "appendFile", "stat"]) handle[name] = promises[name].bind(null, fd);
  handle.truncate = promises.ftruncate.bind(null, fd);
  handle.read = async (buffer, ...rest) => ({ buffer, bytesRead: sync.read(fd, buffer, ...rest) });
  handle.write = async (buffer, ...rest) => ({ buffer, bytesWritten: sync.write(fd, buffer, ...rest) });
  return handle;
};

export default promises;
export { constants };
export const { access, appendFile, copyFile, lstat, mkdir, mkdtemp, open, readdir, readFile, realpath } = promises;
export const { rename, rm, rmdir, stat, truncate, unlink, writeFile } = promises;
