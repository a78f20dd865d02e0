import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;

/**
 * Prints a MOA classifier's prediction for each line of a file: 0/1 features, a 0/1 class, and
 * whether that class is revealed. Arguments: the classifier, the file, and the rows in a batch.
 */
public class Peers {
  public static void main(String[] args) throws Exception {
    List<String> lines = Files.readAllLines(Path.of(args[1]));
    int batch = Integer.parseInt(args[2]);
    int columns = lines.get(0).split(",").length - 1;
    InstancesHeader header = header(columns);
    Classifier model = (Classifier) ClassOption.cliStringToObject(args[0], Classifier.class, null);
    model.setModelContext(header);
    model.prepareForUse();

    List<Instance> revealed = new ArrayList<>();
    for (int row = 0; row < lines.size(); row++) {
      double[] cells =
          Arrays.stream(lines.get(row).split(",")).mapToDouble(Double::parseDouble).toArray();
      Instance instance = new DenseInstance(1, Arrays.copyOf(cells, columns));
      instance.setDataset(header);
      System.out.println(Utils.maxIndex(model.getVotesForInstance(instance)));
      if (cells[columns] == 1) {
        revealed.add(instance);
      }
      if ((row + 1) % batch == 0) {
        revealed.forEach(model::trainOnInstance);
        revealed.clear();
      }
    }
  }

  static InstancesHeader header(int columns) {
    List<Attribute> attributes = new ArrayList<>();
    for (int column = 0; column < columns; column++) {
      attributes.add(new Attribute("column" + column, List.of("0", "1")));
    }
    Instances instances = new Instances("mail", attributes, 0);
    instances.setClassIndex(columns - 1);
    return new InstancesHeader(instances);
  }
}
