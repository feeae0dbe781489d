// node netron.mjs FOLDER FILE...: opens the files with the reader in Netron's FOLDER, and prints the names of their ends.
import { readFileSync } from 'node:fs';

const [folder, ...files] = process.argv.slice(2);
// Its .js files are modules, but the Python package has no package.json to say so.
const load = (name) => import(`data:text/javascript;base64,${readFileSync(`${folder}/${name}.js`, 'base64')}`);
const [{ ModelFactory }, { BinaryReader }, schema] = await Promise.all(['armnn', 'flatbuffers', 'armnn-schema'].map(load));
const types = new Map(JSON.parse(readFileSync(`${folder}/armnn-metadata.json`)).map((type) => [type.name, type]));

for (const file of files) {
    const model = await new ModelFactory().open({
        type: 'armnn.flatbuffers',
        require: async () => schema,
        read: async () => BinaryReader.open(new Uint8Array(readFileSync(file))),
        metadata: async () => ({ type: (name) => types.get(name), attribute: () => null }),
    });
    const [graph] = model.modules;
    console.log(JSON.stringify([graph.inputs, graph.outputs].map((ends) => ends.map((end) => end.name))));
}
